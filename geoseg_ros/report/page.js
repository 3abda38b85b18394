// The strip, the frames at its cursor, and the review of its places. `along` and `out` are metres, as in kerb.py.
const $ = id => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const SCALE = 22, MARGIN = 38;  // pixels a metre, and under the picture
const FLANK = (data.wall + data.ground) * SCALE;
const STATES = {"free": "free", "a vehicle stands here": "parked", "no sign of parking": "unconfirmed", "not seen": "unknown"};
const SIGNS = {accepted: "✓", rejected: "✗", maybe: "?"};
const places = data.places, cursor = {along: 0, out: 2};
let selected = null, marked = null, unsaved = false;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const least = (items, cost) => items.reduce((best, item) => best === null || cost(item) < cost(best) ? item : best, null);
const picture = id => `data:image/webp;base64,${$(id).textContent}`;
const onStrip = () => places.filter(place => place.at).sort((one, other) => one.at[0] - other.at[0]);

function draw(parent, tag, attributes, text = "") {
  const element = parent.appendChild(document.createElementNS($("map").namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

// Geometry

function poseAt(along, out) {
  const index = clamp(Math.floor(along / data.step), 0, Math.max(0, data.stations.length - 2)), share = along / data.step - index;
  const [before, after = before] = data.stations.slice(index, index + 2);
  const [x, y, , outX, outY] = before.map((value, k) => value + share * (after[k] - value));
  return {x: x + out * outX, y: y + out * outY, yaw: before[2]};
}

function stretchAt(along, out) {  // the metres of kerb for each one of the strip, which a bend changes
  const [one, other] = [-2, 2].map(step => poseAt(along + step, out));
  return clamp(Math.hypot(other.x - one.x, other.y - one.y) / 4, 0.4, 3);
}

function extent({entry, at, depth}) {  // along the strip and across it; a place with no length is a point
  if (!entry.length) return [0.6, 0.6];
  const isAcross = "yaw" in entry && Math.abs(Math.sin(entry.yaw - poseAt(...at).yaw)) > 0.7;
  const sizes = [entry.length, depth ?? data.car[1]];
  if (isAcross) sizes.reverse();
  return [sizes[0] / stretchAt(...at), sizes[1]];
}

function projected(frame, along, out) {
  const point = poseAt(along, out), [x, y, yaw] = frame.pose, cos = Math.cos(yaw), sin = Math.sin(yaw);
  const ahead = cos * (point.x - x) + sin * (point.y - y), left = cos * (point.y - y) - sin * (point.x - x);
  const [u, v, z] = frame.ground.map(row => row[0] * ahead + row[1] * left + row[2]);
  return [u / z, v / z, z];
}

// Words

function reasons(from, to) {
  const runs = data.reasons.filter(([start], index) => start <= to && (data.reasons[index + 1]?.[0] ?? Infinity) > from);
  return [...new Set(runs.map(run => run[1]))].join("; ");
}

function title({kind, verdict, given, entry, answer}) {
  const name = `${verdict ?? (given ? "truth:" : "")} ${kind}${given || !entry.id ? "" : ` #${entry.id}`}`.trim();
  const details = [entry.length && `${entry.length.toFixed(1)} m`, entry.capacity && `holds ${entry.capacity}`];
  return [name, ...details, answer in SIGNS && `${SIGNS[answer]} ${answer}`].filter(Boolean).join(", ");
}

// Drawing

function drawStrip() {
  const strip = $("strip"), svg = strip.querySelector("svg"), width = Math.min(strip.clientWidth, data.length * SCALE);
  const from = strip.scrollLeft / SCALE, to = from + width / SCALE, row = out => FLANK - out * SCALE;
  svg.replaceChildren();
  svg.setAttribute("viewBox", `${strip.scrollLeft} 0 ${width} ${FLANK + MARGIN}`);
  Object.assign(svg.style, {width: `${width}px`, height: `${FLANK + MARGIN}px`});
  for (let tile = Math.floor(from / data.tile); tile * data.tile < to && $(`tile${tile}`); tile++) {
    const metres = Math.min(data.tile, Math.ceil(data.length) - tile * data.tile), href = picture(`tile${tile}`);
    draw(svg, "image", {href, x: tile * data.tile * SCALE, width: metres * SCALE, height: FLANK, preserveAspectRatio: "none"});
  }
  draw(svg, "path", {d: `M${from * SCALE} ${row(data.ground)}h${width}`, stroke: "#fff", "stroke-width": 3});
  data.reasons.forEach(([start, words], index) => {
    const stop = data.reasons[index + 1]?.[0] ?? data.length;
    if (stop < from || start > to) return;
    draw(svg, "rect", {class: `state ${STATES[words] ?? "not_free"}`, x: start * SCALE, y: FLANK + 2, width: (stop - start) * SCALE, height: 10});
  });
  const first = Math.floor(from / data.step), stations = data.stations.slice(first, Math.ceil(to / data.step) + 1);
  draw(svg, "polyline", {class: "kerb", points: stations.map((each, k) => [(first + k) * data.step * SCALE, row(Math.min(each[5], data.ground))])});
  for (const along of data.breaks) draw(svg, "path", {d: `M${along * SCALE} 0v${FLANK + 12}`, stroke: "#fff", "stroke-width": 6});
  for (let metre = Math.floor(from); metre < to; metre++) {
    draw(svg, "path", {d: `M${metre * SCALE} ${FLANK + 13}v${metre % 5 ? 4 : 9}`, stroke: "#1d2430"});
    if (metre % 5 === 0) draw(svg, "text", {x: metre * SCALE + 2, y: FLANK + 32}, `${metre} m`);
  }
  for (const place of places.filter(({at, entry}) => at && Math.abs(at[0] - (from + to) / 2) < to - from + (entry.length ?? 0))) {
    const [along, out] = place.at, [length, depth] = extent(place), isWrong = ["missed", "false"].includes(place.verdict);
    if (place.answer === "maybe" && out > data.ground) continue;
    const box = {x: (along - length / 2) * SCALE, y: row(out + depth / 2), width: length * SCALE, height: depth * SCALE};
    draw(svg, "rect", {...box, class: `place ${isWrong ? place.verdict : place.kind} ${place.answer} ${place.given ? "given" : ""}`});
    if (place === selected) draw(svg, "rect", {...box, class: "cursor"});
    const words = place.given && !isWrong ? [place.answer === "rejected" && SIGNS.rejected] :
      [SIGNS[place.answer], isWrong && place.verdict, place.entry.length && `${place.entry.length.toFixed(1)} m`];
    draw(svg, "text", {class: "label", x: along * SCALE, y: row(out) + (place.given ? 17 : 4)}, words.filter(Boolean).join(" "));
  }
  for (const along of marked === null ? [cursor.along] : [cursor.along, marked])
    draw(svg, "path", {class: "cursor", d: `M${along * SCALE} 0v${FLANK + 22}M${along * SCALE - 7} ${row(cursor.out)}h14`, opacity: 0.8});
}

function drawFrames() {  // the three that show the cursor nearest and most centrally
  const cost = frame => {
    const [u, , z] = projected(frame, cursor.along, cursor.out), aside = Math.abs(2 * u / frame.size[0] - 1);
    return z > 0.3 && aside < 1 ? z * (1 + aside) : 100 + Math.abs(frame.along - cursor.along);
  };
  const near = data.frames.filter(frame => Math.abs(frame.along - cursor.along) < 30).sort((one, other) => cost(one) - cost(other));
  const [along, out] = selected?.at ?? [cursor.along, cursor.out], [length, depth] = selected ? extent(selected) : [0.3, 0.3];
  const side = Array.from({length: 41}, (_, k) => length * (k / 40 - 0.5));
  const outline = [...side.map(s => [along + s, out - depth / 2]), ...side.map(s => [along - s, out + depth / 2]), [along + side[0], out - depth / 2]];
  $("frames").replaceChildren();
  for (const frame of near.slice(0, 3).sort((one, other) => one.seconds - other.seconds)) {
    const figure = $("frames").appendChild(document.createElement("figure")), [width, height] = frame.size;
    const svg = draw(figure, "svg", {viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "A frame, tinted by class"});
    draw(svg, "image", {href: picture(`frame${data.frames.indexOf(frame)}`), width, height});
    const pixels = outline.map(point => projected(frame, ...point)).filter(pixel => pixel[2] > 0.3);
    draw(svg, "polyline", {class: "cursor", points: pixels.map(pixel => pixel.slice(0, 2))});
    figure.appendChild(document.createElement("small")).textContent = `${frame.seconds.toFixed(1)} s`;
  }
}

const [originX, originY] = data.stations[0];
const onMap = ({x, y}) => `${(x - originX).toFixed(1)} ${(originY - y).toFixed(1)}`;

function drawMap() {
  const map = $("map"), dots = kind => onStrip().filter(p => [p.verdict, !p.given && p.kind].includes(kind)).map(p => `M${onMap(p.entry)}h0`);
  const box = draw(map, "path", {class: "track", d: `M${data.stations.map(([x, y]) => onMap({x, y})).join("L")}`}).getBBox();
  const margin = 10 + Math.max(box.width, box.height) / 20;
  map.setAttribute("viewBox", [box.x - margin, box.y - margin, box.width + 2 * margin, box.height + 2 * margin].join(" "));
  for (const kind of ["parked", "free", "missed", "false"]) draw(map, "path", {class: kind, d: dots(kind).join("")});
  draw(map, "path", {id: "here"});
}

function listPlaces() {
  const isWrong = place => ["missed", "false"].includes(place.verdict);
  const listed = onStrip().filter(place => !place.given || isWrong(place)).sort((one, other) => isWrong(other) - isWrong(one));
  const numbers = new Map(places.map((place, index) => [place, index]));
  $("places").replaceChildren(...listed.map(place => new Option(`${place.at[0].toFixed(0)} m: ${title(place)}`, numbers.get(place))));
  const open = places.filter(place => place.answer === "open").length;
  $("progress").textContent = open ? `${open} not reviewed, which are saved as maybe` : "all reviewed";
}

function goTo(along, out, place) {
  Object.assign(cursor, {along: clamp(along, 0, data.length), out: clamp(out, 0, data.ground)});
  const under = places.filter(each => each.at && Math.abs(each.at[0] - cursor.along) <= Math.max(extent(each)[0] / 2, 1));
  selected = place ?? least(under, each => Math.abs(each.at[1] - cursor.out) + !each.answer + 2 * (each.answer === "maybe"));
  const strip = $("strip"), x = cursor.along * SCALE, reach = place ? 0.4 * extent(place)[0] : 0;
  if (x < strip.scrollLeft + 60 || x > strip.scrollLeft + strip.clientWidth - 60) strip.scrollLeft = x - strip.clientWidth / 2;
  const confidence = selected?.given ? null : selected?.entry.confidence;
  const about = selected ? ` · ${title(selected)}${confidence ? `, confidence ${confidence.toFixed(2)}` : ""}` : "";
  $("reason").textContent = `${cursor.along.toFixed(1)} m: ${reasons(cursor.along - reach, cursor.along + reach)}${about}`;
  $("places").value = places.indexOf(selected);
  for (const name of ["length", "capacity"]) {
    $(name).value = selected?.entry[name] ?? "";
    $(name).disabled = !selected?.answer || (name === "capacity" && selected.kind === "parked");
  }
  $("here").setAttribute("d", `M${onMap(poseAt(cursor.along, 0))}h0`);
  drawStrip();
  drawFrames();
}

// Reviewing

function changed(place) {
  unsaved = true;
  listPlaces();
  goTo(...place.at, place);
}

function step(direction) {  // to the next place that takes an answer
  const order = onStrip().filter(place => place.answer), index = order.indexOf(selected);
  const beyond = order.filter(place => direction * (place.at[0] - cursor.along) > 0);
  const next = index < 0 ? beyond.at(direction > 0 ? 0 : -1) : order[index + direction];
  if (next) goTo(...next.at, next);
}

function answer(word) {  // a slot that was found passes it on to its true place
  if (selected && !selected.answer) goTo(cursor.along, cursor.out);
  if (selected?.answer) changed(Object.assign(selected, {answer: word}));
}

function add(kind) {
  const at = [marked === null ? cursor.along : (cursor.along + marked) / 2, cursor.out];
  const usual = kind === "free" ? data.space : data.car[0];
  const length = marked === null ? usual : +Math.max(Math.abs(cursor.along - marked) * stretchAt(...at), 0.5).toFixed(1);
  const entry = {...poseAt(...at), length, side: data.side};
  if (kind === "free") entry.capacity = Math.max(1, Math.floor(length / data.space + 0.01));
  marked = null;
  places.push({kind, at, entry, answer: "accepted"});
  changed(places.at(-1));
}

function save() {
  const truth = {...data.truth, parked: [], free: [], maybe_parked: [], maybe_free: []};
  for (const {kind, entry, answer, given} of places.filter(place => place.answer && place.answer !== "rejected")) {
    const {x, y, yaw, length, capacity, side} = entry;
    const list = `${answer === "accepted" ? "" : "maybe_"}${kind === "parked" ? "parked" : "free"}`;
    truth[list].push(given ? entry : {x, y, yaw, length, capacity, side});
  }
  const text = JSON.stringify(truth, (_, value) => typeof value === "number" ? +value.toFixed(3) : value, 1);
  const href = URL.createObjectURL(new Blob([`${text}\n`], {type: "application/json"}));
  Object.assign(document.createElement("a"), {href, download: "truth.json"}).click();
  unsaved = false;
}

const move = (along, out) => far => goTo(cursor.along + along * (far ? 10 : 0.25), cursor.out + out * 0.25);
const MOVES = {
  ArrowLeft: move(-1, 0), ArrowRight: move(1, 0), ArrowUp: move(0, 1), ArrowDown: move(0, -1),
  Home: () => goTo(0, cursor.out), End: () => goTo(data.length, cursor.out),
};
const ACTIONS = {
  b: () => step(-1), n: () => step(1), a: () => answer("accepted"), r: () => answer("rejected"), m: () => answer("maybe"),
  e: () => { marked = marked === null ? cursor.along : null; drawStrip(); }, p: () => add("parked"), f: () => add("free"), s: save,
};

$("review").onkeydown = event => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.tagName === "INPUT") return;
  const action = ACTIONS[event.key.toLowerCase()] ?? (event.target.tagName !== "SELECT" && MOVES[event.key]);
  if (!action) return;
  event.preventDefault();
  action(event.shiftKey);
};
for (const button of document.querySelectorAll("[data-key]")) button.onclick = ACTIONS[button.dataset.key];
for (const name of ["length", "capacity"]) $(name).onchange = ({target}) => {
  if (target.value && target.reportValidity()) selected.entry[name] = target.valueAsNumber;
  changed(selected);
};
$("places").onchange = ({target}) => goTo(...places[target.value].at, places[target.value]);
const pointIn = (svg, event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
$("strip").querySelector("svg").onclick = event => {
  const {x, y} = pointIn(event.currentTarget, event), out = (FLANK - y) / SCALE;
  goTo(x / SCALE, out > 0 && out < data.ground ? out : cursor.out);
};
$("map").onclick = event => {
  const {x, y} = pointIn($("map"), event), distance = ([east, north]) => Math.hypot(east - originX - x, originY - north - y);
  goTo(data.stations.indexOf(least(data.stations, distance)) * data.step, cursor.out);
};
$("strip").onscroll = window.onresize = drawStrip;
window.onbeforeunload = event => { if (unsaved) event.preventDefault(); };

$("strip").firstElementChild.style.width = `${data.length * SCALE}px`;
drawMap();
listPlaces();
const opening = places[$("places").options[0]?.value];
goTo(...(opening?.at ?? [0, cursor.out]), opening);
$("strip").focus({preventScroll: true});
