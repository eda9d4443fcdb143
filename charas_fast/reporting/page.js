"use strict";
// Opens the reviews behind a number, and searches them. Users' text goes in only as text nodes.

const BATCH = 50, CHIPS = 12, LONGEST = 260, AROUND = 90;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const dialog = document.querySelector("dialog");
const control = (name) => dialog.querySelector(`[name=${name}]`);
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const COMPLAINTS = data.sides.indexOf("Complaints"), REQUESTS = data.sides.indexOf("Requests");

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const reviews = data.reviews.map(([text, groups, onlyFor, month, date, period, stars, own]) => {
  const mentions = own.map(([sides, topic, aspect, group, reasons, [start, end, ...edges]]) => {
    const marks = [];
    for (let at = 0; at < edges.length; at += 2) marks.push([edges[at], edges[at + 1], at ? "opinion" : "aspect"]);
    return { sides, topic, aspect, group, reasons, start, end, marks };
  });
  return { text, groups, onlyFor, month, date, period, stars, mentions };
});

// Search

const PLAIN = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ", "’": "'", "‘": "'", "“": '"', "”": '"' };
const ACCENTS = /[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c2\u05c7\u0640\u064b-\u065f\u00ad\u200e\u200f\u202a-\u202c\u2066-\u2069]/g;
const LETTER = "[\\p{L}\\p{N}\\p{M}]";
// Scripts in which no space need end a word.
const UNSPACED = "[\\p{sc=Han}\\p{scx=Hiragana}\\p{scx=Katakana}\\p{sc=Hangul}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}]";
const EDGE = `(?:(?<!${LETTER})|(?!${LETTER})|(?<=${UNSPACED})|(?=${UNSPACED}))`;

const foldLetter = (letter) =>
  letter.normalize("NFKD").replace(ACCENTS, "").normalize().toLowerCase().replace(/./gu, (own) => PLAIN[own] ?? own);
const fold = (text) => text.replace(/[^\0-\x7f]/gu, foldLetter).toLowerCase();

// A pattern for each word or quoted phrase. Any gap may part a phrase's words, and * stands for more letters.
function patternsOf(query) {
  const terms = [...fold(query).matchAll(/"([^"]*)"?|[^\s"]+/g)].map((found) => (found[1] ?? found[0]).trim());
  return terms.filter((term) => /[^\s*,]/.test(term)).map((term) => {
    const escaped = term.replace(/^,+|,+$/g, "").replace(/[\\^$.+?()[\]{}|/]/g, "\\$&");
    const words = escaped.replace(/\*+/g, `${LETTER}*`).replace(/\s+/g, "[\\s\\-_/]+");
    // Most reviews are ruled out by `part`, which is far quicker.
    return Object.assign(new RegExp(EDGE + words + EDGE, "gu"), { part: term.match(/[^\s*,]+/)[0] });
  });
}

const hasAll = (review, patterns) =>
  patterns.every((one) => (review.folded ??= fold(review.text)).includes(one.part) && review.folded.search(one) >= 0);

function hitsIn(review, patterns) {
  if (!patterns.length) return [];
  const places = []; // where each unit of the folded text came from
  let at = 0;
  for (const letter of review.text) {
    places.push(...Array(fold(letter).length).fill(at));
    at += letter.length;
  }
  places.push(at);
  const found = patterns.flatMap((one) => [...review.folded.matchAll(one)]);
  return found.map((hit) => [places[hit.index], places[hit.index + hit[0].length], "hit"]).sort((a, b) => a[0] - b[0]);
}

// One review

function marked(text, start, end, marks) {
  const edges = marks.flatMap(([first, last]) => [first, last]).filter((at) => start < at && at < end);
  const cuts = [...new Set([start, end, ...edges])].sort((a, b) => a - b);
  return cuts.slice(1).map((cut, at) => {
    const roles = marks.filter(([first, last]) => first <= cuts[at] && cuts[at] < last).map((mark) => mark[2]);
    const piece = text.slice(cuts[at], cut);
    if (roles.includes("hit")) return element("mark", { className: "hit" }, piece);
    return roles.length ? element(roles.includes("aspect") ? "mark" : "em", {}, piece) : piece;
  });
}

// The part of a passage around its first mark, cut between words.
function excerpt(text, { start, end, marks, colour = "middle" }, hits) {
  const [from, to] = marks.find(([first, last]) => first < last) ?? [start, start];
  let [first, last] = [start, end];
  if (end - start > LONGEST) {
    [first, last] = [Math.max(start, from - AROUND), Math.min(end, Math.max(to + AROUND, start + 2 * AROUND))];
    if (first > start) first += text.slice(first, from).match(/^\S{0,30}\s+|^[\udc00-\udfff]?/)[0].length;
    if (last < end) last -= text.slice(to, last).match(/(\s+\S{0,30}|[\ud800-\udbff]?)$/)[0].length;
  }
  const pieces = [first > start ? "… " : "", ...marked(text, first, last, [...marks, ...hits]), last < end ? " …" : ""];
  return element("blockquote", { dir: "auto", className: colour }, ...pieces);
}

// What matched: the search's hits, and the remarks if they were narrowed down or nothing was searched for.
function passagesOf(review, mentions, hits) {
  const passages = new Map();
  for (const { start, end, marks, sides } of hits.length && !view.asksMentions ? [] : mentions) {
    const colour = data.colours[sides[0]], key = `${start} ${end} ${colour}`;
    passages.set(key, { start, end, colour, marks: [...(passages.get(key)?.marks ?? []), ...marks] });
  }
  const shown = [...passages.values()].slice(0, view.asksMentions ? undefined : 4);
  const whole = { start: 0, end: review.text.length };
  let reach = -1;
  for (const hit of hits) {
    const isShown = shown.some(({ start, end }) => start <= hit[0] && hit[0] < end && end - start <= LONGEST);
    if (!isShown && hit[0] > reach && shown.length < passages.size + 3) {
      shown.push({ ...whole, marks: [hit] });
      reach = hit[1] + AROUND;
    }
  }
  return shown.length ? shown : [{ ...whole, marks: [] }];
}

function item({ review, mentions }) {
  const hits = hitsIn(review, view.patterns);
  const facts = [...review.groups.map((at) => data.groups[at]), review.date, review.stars !== null && counted(review.stars, "star")];
  const caption = [...facts.filter(Boolean), "whole review"].flatMap((fact) => [" · ", element("bdi", {}, fact)]).slice(1);
  const marks = [...mentions.flatMap((mention) => mention.marks), ...hits];
  const whole = element("p", { dir: "auto", className: "whole" }, ...marked(review.text, 0, review.text.length, marks));
  const quotes = passagesOf(review, mentions, hits).map((passage) => excerpt(review.text, passage, hits));
  return element("li", {}, ...quotes, element("details", {}, element("summary", {}, ...caption), whole));
}

// The list

const orders = {
  file: () => 0,
  latest: (a, b) => b.review.month.localeCompare(a.review.month),
  stars: (a, b) => (a.review.stars ?? 1e9) - (b.review.stars ?? 1e9),
};
const view = { reason: null, patterns: [], asksMentions: false, matches: [], left: null };

function showMore() {
  const list = byId("reviews");
  const added = view.matches.slice(list.children.length, list.children.length + BATCH).map(item);
  list.append(...added);
  byId("more").hidden = list.children.length === view.matches.length;
  return added;
}

// The commonest keys, each counted once for a review.
function commonest(matches, keysOf) {
  const counts = new Map();
  for (const { mentions } of matches) {
    for (const key of new Set(mentions.flatMap(keysOf))) counts.set(key, (counts.get(key) ?? 0) + 1);
  }
  return [...counts].sort((a, b) => b[1] - a[1]).slice(0, CHIPS);
}

function chip(name, count, side, choose) {
  const made = element("button", { type: "button", className: data.colours[side] }, element("bdi", {}, name), " ");
  made.append(element("span", { className: "soft" }, number(count)));
  made.addEventListener("click", choose);
  return made;
}

// What the reviews that were found complain of, and their own reasons.
function summarise(matches, { topic, aspect, side }) {
  const kind = data.topics.length ? "topic" : "aspect", names = data[`${kind}s`];
  const isBlamed = (mention) => mention.sides.includes(COMPLAINTS) && mention[kind] >= 0;
  const blamed = topic || aspect || view.reason !== null ? [] : commonest(matches, (own) => (isBlamed(own) ? own[kind] : []));
  const chips = blamed.map(([at, count]) =>
    chip(names[at], count, COMPLAINTS, () => {
      [control(kind).value, control("side").value] = [at, COMPLAINTS];
      filter();
      control(kind).focus();
    }),
  );
  byId("subjects").replaceChildren(...(chips.length ? ["Complaints:", ...chips] : []));

  const isWanted = (reason) => (side ? side.includes(data.reasons[reason][0]) : data.reasons[reason][0] !== REQUESTS);
  const isSearchAlone = view.patterns.length && !view.asksMentions; // Its reviews' reasons are about other things.
  const reasons = isSearchAlone ? [] : commonest(matches, (mention) => mention.reasons.filter(isWanted));
  if (view.reason !== null && !reasons.some(([at]) => at === view.reason)) reasons.unshift([view.reason, view.matches.length]);
  const buttons = reasons.map(([at, count]) => {
    const [own, phrase] = data.reasons[at] ?? [side?.[0], "the chosen reason"];
    const made = chip(phrase, count, own, () => {
      view.reason = view.reason === at ? null : at;
      filter();
      byId("reasons").querySelector(`[value="${at}"]`)?.focus();
    });
    made.setAttribute("aria-pressed", at === view.reason);
    return Object.assign(made, { value: at });
  });
  byId("reasons").replaceChildren(...(buttons.length ? ["Reasons:", ...buttons] : []));
}

function filter() {
  const chosen = (name) => (control(name).value ? control(name).value.split(",").map(Number) : null);
  const [topic, aspect, side, group, period] = ["topic", "aspect", "side", "group", "period"].map(chosen);
  const fits = (wanted, own) => !wanted || own.some((place) => wanted.includes(place));
  // A small group has more of its reviews here than the sample of all would give it. They count for it alone.
  const isSampled = (review) => !review.onlyFor || (group?.length === 1 && review.onlyFor.includes(group[0]));
  const among = reviews.filter((review) => isSampled(review) && fits(group, review.groups));
  view.patterns = patternsOf(control("search").value);
  view.asksMentions = Boolean(topic || aspect || side || view.reason !== null);

  const isAsked = (own) => fits(topic, [own.topic]) && fits(aspect, [own.aspect]) && fits(side, own.sides) && fits(group, [own.group]);
  const found = among
    .filter((review) => fits(period, [review.period]) && hasAll(review, view.patterns))
    .map((review) => ({ review, mentions: review.mentions.filter(isAsked) }));
  view.matches = found
    .map(({ review, mentions }) => ({ review, mentions: mentions.filter((own) => view.reason === null || own.reasons.includes(view.reason)) }))
    .filter(({ mentions }) => mentions.length || !view.asksMentions)
    .sort(orders[control("order").value]);

  const total = group ? group.reduce((sum, at) => sum + data.sizes[at], 0) : data.total;
  const isWhole = among.length === total || reviews.filter((review) => !review.onlyFor).length === data.total;
  byId("matches").textContent = counted(view.matches.length, "review");
  byId("among").textContent = isWhole ? `of ${number(among.length)}` : `in a random sample of ${number(among.length)} of the ${number(total)}`;
  summarise(found, { topic, aspect, side });
  byId("reviews").replaceChildren();
  showMore();
}

// A number may stand for several groups or periods, which then make one more choice.
function offer(name, value = "") {
  const names = data[`${name}s`];
  const options = names.map((text, at) => new Option(name === "group" ? `${text} (${number(data.sizes[at])})` : text, at));
  if (name === "group") options.sort((a, b) => a.text.localeCompare(b.text, undefined, { numeric: true }));
  if (name === "side" && !reviews.some((review) => review.mentions.some((own) => own.sides.includes(REQUESTS))) && value !== `${REQUESTS}`) options.pop();
  if (name === "topic") options.push(new Option("other things", -1));
  if (value === "pooled") options.push(new Option("the groups that are shown together", (value = data.pooled.join())));
  else if (value.includes(",")) options.push(new Option(`from ${names[value.split(",")[0]]}`, value));
  control(name).replaceChildren(new Option("all", ""), ...options);
  control(name).value = value;
  control(name).parentNode.hidden = !names.length;
}

function browse({ open, reason, ...given }) {
  const [kind, rank] = open.split("-");
  if (kind) given[kind] = String(rank - 1);
  for (const name of ["topic", "aspect", "side", "group", "period"]) offer(name, given[name]);
  view.reason = reason ? Number(reason) : null;
  control("search").value = "";
  filter();
  if (!dialog.open) {
    view.left = { focus: document.activeElement, top: scrollY };
    dialog.showModal();
  }
  byId("browser").scrollTop = 0;
}

// The dialog is a step in the history, so that Back closes it.
for (const shown of document.querySelectorAll("[data-open]")) {
  const button = element("button", { type: "button" }, ...shown.childNodes);
  button.setAttribute("aria-haspopup", "dialog");
  button.addEventListener("click", () => {
    const wasOpen = dialog.open;
    browse(shown.dataset);
    if (!wasOpen) history.pushState({ ...shown.dataset }, "");
  });
  shown.append(button);
  shown.hidden = false;
}
const isOpened = () => history.state?.open !== undefined;
addEventListener("popstate", () => {
  if (isOpened()) return browse(history.state);
  dialog.close();
  // Back at an address with a fragment, the browser would move the focus and the page there.
  const left = view.left;
  view.left = null;
  setTimeout(() => {
    if (!left) return;
    left.focus.focus({ preventScroll: true });
    scrollTo(0, left.top);
  });
});
dialog.addEventListener("close", () => isOpened() && !dialog.open && history.back());
if (isOpened()) history.replaceState(null, ""); // after a reload, when the file may be another report

// Only here, since on a phone the keys would cover the reviews.
byId("search").addEventListener("click", () => control("search").focus());
control("search").addEventListener("input", filter);
for (const select of dialog.querySelectorAll("select")) {
  select.addEventListener("change", () => {
    if (["topic", "aspect", "side"].includes(select.name)) view.reason = null;
    filter();
  });
}
byId("close").addEventListener("click", () => dialog.close());
byId("more").addEventListener("click", () => showMore()[0].querySelector("summary").focus());
addEventListener("beforeprint", () => document.querySelectorAll("#findings details").forEach((more) => (more.open = true)));
