"""A short film whose cast is known, and a VLM that is scripted to see it."""

import base64
import io
import json

import numpy as np
from PIL import Image

from testbed.video.encode import write_clip
from tests.support.chat_server import completion, words_of

#: Each shot's seconds, and its cast. Ada is the red channel, and Bo the blue.
SHOTS = ((3, "Ada"), (3, "Bo"), (3, "Ada Bo"), (3, ""), (18, "Ada"))


def write_film(path, shots=SHOTS, fps=4):
    colours = [(220 * ("Ada" in cast), 60, 220 * ("Bo" in cast)) for _, cast in shots]
    frames = np.repeat(colours, [round(seconds * fps) for seconds, _ in shots], axis=0)
    write_clip(path, np.tile(frames[:, None, None].astype(np.uint8), (1, 36, 64, 1)), fps)
    return path


def cast_in(request):
    data = request["messages"][0]["content"][0]["image_url"]["url"].partition(",")[2]
    red, _, blue = Image.open(io.BytesIO(base64.b64decode(data))).getpixel((9, 9))
    return ["Ada"] * (red > 128) + ["Bo"] * (blue > 128)


def seeing(request):
    cast = cast_in(request)
    new = [
        {"name": name, "kind": "character", "description": "a colour"}
        for name in cast
        if f"- {name} |" not in words_of(request)
    ]
    action = f"{' and '.join(cast) or 'Nobody'} waves."
    return completion(json.dumps({"present": cast, "new_entities": new, "action": action}))


def page_data(path):
    return json.loads(path.read_text().split('id="data">')[1].split("</script>")[0])


def accept_all(folder, changes=None):
    """Decide as the page would. `changes` has other fields, by a segment's start."""
    data = page_data(folder / "review.html")
    decisions = [
        {"span": item["span"], "present": item["drafted"]}
        | (changes or {}).get(item["span"][0], {})
        for item in data["items"]
    ]
    (folder / "decisions.json").write_text(
        json.dumps({"film": data["film"], "decisions": decisions})
    )
