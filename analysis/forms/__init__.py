"""Pages that work offline, and on which people answer by keyboard."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader


def form_page(name: str, data: object) -> str:
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    return templates.get_template(f"{name}.html").render(data=data)
