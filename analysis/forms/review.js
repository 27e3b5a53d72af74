// The review page. Every edit is kept at once, and counts once it is confirmed.

const { film, roster, items } = data;
const isKnown = (id) => roster.some((entity) => entity.id === id);

// What the browser kept, unless the command has since been given a later decision.
function stateOf({ span, drafted, action, decision, is_open: isOpen }) {
  const own = kept(span);
  if (own && own.time > (decision?.time ?? 0)) return own;
  const { present = drafted.filter(isKnown), action: corrected, is_meant: isMeant = false } = decision ?? {};
  return { span, drafted: decision?.drafted ?? drafted, present, action: corrected ?? action, is_meant: isMeant, time: decision?.time, isConfirmed: !isOpen };
}

const gaps = () => [...items.keys()].filter((index) => !stateOf(items[index]).isConfirmed);
let [at, cursor] = [gaps()[0] ?? 0, 0];

function show(index = at) {
  at = Math.max(0, Math.min(items.length - 1, index));
  const [item, state, left] = [items[at], stateOf(items[at]), gaps().length];
  showRows(item.clip, roster.map(({ id, name, kind, description }, row) => made("li", { ariaCurrent: row === cursor },
    made("span", {}, name, made("small", {}, [kind, description].filter(Boolean).join(": "))),
    made("button", { ariaPressed: state.present.includes(id), onclick: () => toggle(row) }, state.present.includes(id) ? "in" : "out"))));
  Object.assign(byId("findings"), { textContent: item.findings.join(" "), hidden: !item.findings.length });
  Object.assign(byId("meant"), { ariaPressed: state.is_meant, hidden: !item.findings.length });
  byId("confirm").ariaPressed = state.isConfirmed;
  byId("plain").hidden = !item.is_plain;
  if (byId("action").value !== state.action) byId("action").value = state.action;
  byId("progress").textContent = `Segment ${at + 1} of ${items.length}, ${item.span.join(" to ")} s. `
    + (left ? `${left} left.` : "All are reviewed. Save them.");
}

function change(fields) {
  if (canAnswer()) keep(items[at].span, { ...stateOf(items[at]), ...fields, time: Date.now() / 1000 });
  show();
}

function toggle(row) {
  const [{ present }, { id }] = [stateOf(items[at]), roster[cursor = row]];
  change({ present: present.includes(id) ? present.filter((other) => other !== id) : [...present, id] });
}

function confirmIt() {
  change({ isConfirmed: true });
  const open = gaps();
  cursor = 0;
  show(open.find((index) => index > at) ?? open[0]);
}

function moveCursor(step) {
  cursor = Math.max(0, Math.min(roster.length - 1, cursor + step));
  show();
}

function save() {
  const decisions = items.map(stateOf).filter((state) => state.isConfirmed).map(({ isConfirmed, ...decision }) => decision);
  download("decisions.json", [JSON.stringify({ film, decisions }, null, 1)], "application/json");
}

const toggleMeant = () => change({ is_meant: !stateOf(items[at]).is_meant });
byId("meant").onclick = toggleMeant;
byId("confirm").onclick = confirmIt;
byId("action").oninput = ({ target }) => change({ action: target.value });
byId("action").onkeydown = (event) => {
  if (!["Escape", "Enter"].includes(event.key)) return;
  event.preventDefault();
  event.target.blur();
};
begin({
  show,
  save,
  answers: { " ": () => roster.length && toggle(cursor), enter: confirmIt, m: toggleMeant, e: () => byId("action").focus() },
  moves: { arrowup: () => moveCursor(-1), arrowdown: () => moveCursor(1), arrowleft: () => show(at - 1), arrowright: () => show(at + 1) },
});
