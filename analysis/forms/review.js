// The review page. Every edit is kept at once, and counts once it is confirmed.

const { film, items, mistakes } = data;
const nameKey = (text) => text.normalize("NFC").replace(/[’‘]/g, "'").toLowerCase();
const isSameCast = (one, other) => one.length === other.length && one.every((id) => other.includes(id));

// An entity that is added here goes by its name, until the command has given it an id.
const addedIds = new Map(data.added);
const idOf = (id) => addedIds.get(id) ?? data.roster.find(({ name }) => nameKey(name) === nameKey(id))?.id ?? id;
const added = () => (kept("entities") ?? []).filter(({ name }) => idOf(name) === name);
const roster = () => [...data.roster, ...added().map((entity) => ({ ...entity, id: entity.name }))];

// What the browser kept, unless the command has since merged it or a later decision.
function pending({ span, decision }) {
  const own = kept(span);
  return own && own.time > (decision?.time ?? 0) ? own : null;
}

// The draft's segment with the pending edits merged in. `apply_decision` merges in the same way.
function stateOf(item) {
  const { span, drafted, action, decision } = item;
  const [own, known] = [pending(item), roster().map(({ id }) => id)];
  const base = { span, drafted, drafted_action: action };
  if (!own) return { ...base, present: drafted.filter((id) => known.includes(id)), action, is_meant: decision?.is_meant ?? false, isConfirmed: !item.is_open };
  const chosen = own.present.map((id) => (known.includes(id) ? id : idOf(id)));
  const shown = decision && isSameCast(decision.present, drafted) ? drafted : own.drafted;
  const present = known.filter((id) => (shown.includes(id) ? chosen.includes(id) && drafted.includes(id) : chosen.includes(id) || drafted.includes(id)));
  const isRedrafted = ![own.drafted_action ?? action, decision?.action, own.action].includes(action);
  const isContested = isRedrafted && own.action !== own.drafted_action;
  const isOverruled = isContested || !isSameCast(present, chosen);
  const note = `draft.json was edited since you were here.${isContested ? ` You had written: “${own.action}”` : ""}`;
  return { ...own, ...base, present, action: isRedrafted ? action : own.action, isConfirmed: own.isConfirmed && !isOverruled, note: isOverruled ? note : "" };
}

// Never more lenient than `stories.names`, or the freeze would refuse what this page accepts.
function isNamed(name, text) {
  const unspaced = "[\\p{sc=Han}\\p{sc=Hiragana}、。，！？]";
  const before = `(?:(?<=^|[\\s("“«—-]|${unspaced})|(?=${unspaced}))`;
  const after = `(?:(?=$|[\\s)"”»!?—-]|(?:[.,:;]|'s)(?![\\p{L}\\p{N}])|${unspaced}|[은는이가을를의에와과도])|(?<=${unspaced})(?!\\p{M}))`;
  return new RegExp(before + nameKey(name).replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&") + after, "u").test(nameKey(text));
}

// What the freeze would refuse, unless the reviewer says that it is meant so.
function doubtsOf(item, { present, action }) {
  const isDrafted = action === item.action;
  const names = ({ id, name }) => (isDrafted && item.named.includes(id)) || isNamed(name, action);
  const cast = (item.is_plain && isDrafted) || !action.trim() ? [] : roster().filter(({ id, kind }) => kind !== "location" && present.includes(id));
  return [...cast.filter((entity) => !names(entity)).map(({ name }) => `Its action does not name ${name}.`), ...item.time_findings];
}

function obstacleOf(item, state) {
  if (!state.action.trim()) return "It has no action. Write one (E).";
  return !state.is_meant && doubtsOf(item, state).length ? "Correct that, or say that it is meant so (M)." : "";
}

function isDone(item) {
  const state = stateOf(item);
  return state.isConfirmed && !(pending(item) && obstacleOf(item, state));
}

const gaps = () => [...items.keys()].filter((index) => !isDone(items[index]));
let [at, cursor] = [gaps()[0] ?? 0, 0];

function show(index = at) {
  at = Math.max(0, Math.min(items.length - 1, index));
  const [item, state, left] = [items[at], stateOf(items[at]), gaps().length];
  showRows(item.clip, roster().map(({ id, name, kind, description }, row) => made("li", { ariaCurrent: row === cursor },
    made("span", {}, name, made("small", {}, [kind, description].filter(Boolean).join(": "))),
    made("button", { ariaPressed: state.present.includes(id), onclick: () => toggle(row) }, state.present.includes(id) ? "in" : "out"))));
  const doubts = doubtsOf(item, state);
  const findings = pending(item) ? [state.note, ...doubts, ...item.notes] : [...item.findings, ...doubts];
  say("findings", [...new Set([...findings, obstacleOf(item, state)])].join(" "));
  Object.assign(byId("meant"), { ariaPressed: state.is_meant, hidden: !doubts.length });
  Object.assign(byId("confirm"), { ariaPressed: isDone(item), textContent: isDone(item) ? "Confirmed" : "Confirm" });
  byId("plain").hidden = !item.is_plain;
  if (byId("action").value !== state.action) byId("action").value = state.action;
  const done = items.some(pending) ? "All are reviewed. Save them." : "All are reviewed, and in draft.json.";
  byId("progress").textContent = `Segment ${at + 1} of ${items.length}, ${item.span.join(" to ")} s. ${left ? `${left} left.` : done}`;
}

function change(fields) {
  if (canAnswer()) keep(items[at].span, { ...stateOf(items[at]), ...fields, time: Date.now() / 1000 });
  show();
}

function toggle(row) {
  const [{ present }, { id }] = [stateOf(items[at]), roster()[cursor = row]];
  change({ present: present.includes(id) ? present.filter((other) => other !== id) : [...present, id] });
}

function confirmIt() {
  change({ isConfirmed: true });
  if (!isDone(items[at])) {
    byId("findings").animate({ opacity: [0.2, 1] }, 400);
    return;
  }
  const open = gaps();
  cursor = 0;
  show(open.find((index) => index > at) ?? open[0]);
}

function moveCursor(step) {
  cursor = Math.max(0, Math.min(roster().length - 1, cursor + step));
  show();
}

function save() {
  const confirmed = items.filter(pending).map(stateOf).filter((state) => state.isConfirmed);
  const decisions = confirmed.map(({ isConfirmed, note, ...decision }) => ({ ...decision, new_entities: added().filter(({ name }) => decision.present.includes(name)) }));
  download("decisions.json", [JSON.stringify({ film, decisions }, null, 1)], "application/json");
}

byId("add").onsubmit = (event) => {
  event.preventDefault();
  const entity = Object.fromEntries([...new FormData(event.target)].map(([field, text]) => [field, text.trim().replace(/\s+/g, " ")]));
  const twin = roster().find(({ id, name }) => [id, name].map(nameKey).includes(nameKey(entity.name)) || id === idOf(entity.name));
  if (twin || addedIds.has(entity.name)) return say("added", `There is or was an entity called ${twin?.name ?? entity.name}. Choose another name.`);
  keep("entities", [...(kept("entities") ?? []), entity]);
  toggle(roster().length - 1);
  say("added", `Added ${entity.name}. Put it also into any segment that shows it and is confirmed already.`);
  event.target.reset();
  document.activeElement.blur();
};

const toggleMeant = () => change({ is_meant: !stateOf(items[at]).is_meant });
byId("meant").onclick = toggleMeant;
byId("confirm").onclick = confirmIt;
byId("action").oninput = ({ target }) => change({ action: target.value });
byId("action").onkeydown = (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  event.target.blur();
};
say("mistakes", mistakes.length ? `Correct this in draft.json before you sign: ${mistakes.join("; ")}.` : "");
begin({
  show,
  save,
  answers: {
    " ": () => roster().length && toggle(cursor), enter: confirmIt, m: toggleMeant,
    e: () => byId("action").focus(), a: () => byId("new-name").focus(),
  },
  moves: { arrowup: () => moveCursor(-1), arrowdown: () => moveCursor(1), arrowleft: () => show(at - 1), arrowright: () => show(at + 1) },
});
