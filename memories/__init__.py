"""The bundled memories, and the FAISS-indexed history that they search."""

from memories.anchor_recent import AnchorRecent
from memories.bm25 import Bm25
from memories.by_pose import FieldOfView, NearestPose
from memories.cards import Cards
from memories.cast import Cast
from memories.frame_text import FrameText
from memories.history.stills import History, HistoryMemory
from memories.last_seen import LastSeen
from memories.ledger.memory import Ledger
from memories.name_lookup import NameLookup
from memories.none import NoMemory
from memories.random_stills import RandomStills
from memories.recency import Recency
from memories.seg_dino import SegDino
from memories.seg_frame import SegFrame
from memories.seg_uniform import SegUniform

__all__ = [
    "AnchorRecent",
    "Bm25",
    "Cards",
    "Cast",
    "FieldOfView",
    "FrameText",
    "History",
    "HistoryMemory",
    "LastSeen",
    "Ledger",
    "NameLookup",
    "NearestPose",
    "NoMemory",
    "RandomStills",
    "Recency",
    "SegDino",
    "SegFrame",
    "SegUniform",
]
