"use strict";
// Sorts the rankings, and opens the mentions behind a number. Users' text goes in only as text nodes.

const BATCH = 50;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const dialog = document.querySelector("dialog");
const control = (name) => dialog.querySelector(`[name=${name}]`);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const mentions = data.reviews.flatMap(([text, stars, own], review) =>
  own.map(([label, topic, aspect, group, period, groupName, line, confidence, reasons, pieces]) => {
    const sentence = pieces.map(([, piece]) => piece).join("");
    const words = [sentence, data.aspects[aspect], groupName, ...reasons].join(" ").toLowerCase();
    return { review, text, stars, label, topic, aspect, group, period, groupName, line, confidence, reasons, pieces, words };
  }),
);
const choices = { topic: data.topics, aspect: data.aspects, label: data.labels, group: data.groups, period: data.periods };
const orders = {
  surest: (a, b) => b.confidence - a.confidence,
  line: (a, b) => a.line - b.line,
  latest: (a, b) => b.period - a.period,
  stars: (a, b) => (a.stars ?? 1e9) - (b.stars ?? 1e9),
};
let matches = [];

function item(mention) {
  const tags = { a: "mark", o: "em" };
  const quote = element("blockquote", ...mention.pieces.map(([role, text]) => (role ? element(tags[role], text) : text)));
  const facts = [data.labels[mention.label], data.topics[mention.topic], mention.groupName, data.periods[mention.period]];
  facts.push(mention.stars !== null && counted(mention.stars, "star"), `line ${mention.line}`, "whole review");
  const whole = element("p", mention.text);
  quote.dir = whole.dir = "auto";
  const made = element("li", quote, element("details", element("summary", facts.filter(Boolean).join(" · ")), whole));
  made.className = data.colours[mention.label];
  return made;
}

function showMore() {
  const list = byId("mentions");
  const added = matches.slice(list.children.length, list.children.length + BATCH).map(item);
  list.append(...added);
  byId("more").hidden = list.children.length === matches.length;
  return added;
}

function filter() {
  const words = control("search").value.toLowerCase().split(/\s+/);
  const reason = control("reason").value;
  const wanted = Object.keys(choices)
    .filter((name) => control(name).value)
    .map((name) => [name, control(name).value.split(",").map(Number)]);
  matches = mentions.filter(
    (mention) =>
      wanted.every(([name, places]) => places.includes(mention[name])) &&
      (!reason || mention.reasons.includes(reason)) &&
      words.every((word) => mention.words.includes(word)),
  );
  matches.sort(orders[control("order").value]);
  const reviews = new Set(matches.map((mention) => mention.review)).size;
  byId("matches").textContent = `${counted(matches.length, "mention")} in ${counted(reviews, "review")}`;
  byId("mentions").replaceChildren();
  showMore();
}

// A number may stand for several labels or periods, which then make one more choice.
function offer(name, names, value = "") {
  const options = [new Option("all", ""), ...names.map((text, at) => new Option(text, at))];
  if (name === "topic") options.push(new Option("(no topic)", -1));
  if (name === "reason" && value) options.push(new Option(value, value));
  else if (value.includes(",")) options.push(new Option(value.split(",").map((at) => names[at]).join(", "), value));
  control(name).replaceChildren(...options);
  control(name).value = value;
  control(name).parentNode.hidden = !names.length && !value;
}

function browse({ open, ...given }) {
  const [kind, rank] = open.split("-");
  if (kind) given[kind] = String(rank - 1);
  // The aspects past the page's own are too many for a list; the search finds them.
  const listed = data.aspects.slice(0, document.querySelectorAll("#ranking li").length + 1);
  for (const [name, names] of Object.entries({ ...choices, aspect: listed, reason: [] })) offer(name, names, given[name]);
  control("search").value = "";
  filter();
  dialog.showModal();
  dialog.scrollTop = 0;
}

for (const number of document.querySelectorAll("[data-open]")) {
  const button = element("button", ...number.childNodes);
  button.setAttribute("aria-haspopup", "dialog");
  button.addEventListener("click", () => browse(number.dataset));
  number.append(button);
  number.hidden = false;
}
// Only here, since on a phone the keys would cover the mentions.
byId("search").addEventListener("click", () => control("search").focus());
control("search").addEventListener("input", filter);
for (const select of dialog.querySelectorAll("select")) select.addEventListener("change", filter);
byId("close").addEventListener("click", () => dialog.close());
byId("more").addEventListener("click", () => showMore()[0].querySelector("summary").focus());

for (const select of document.querySelectorAll("[data-sorts]")) {
  const list = select.closest("section").querySelector("ol");
  const rows = [...list.children];
  const name = (row) => row.querySelector(".name").textContent;
  select.closest("p").hidden = false;
  select.addEventListener("change", () => {
    const key = select.value;
    const order = key === "name" ? (a, b) => name(a).localeCompare(name(b)) : (a, b) => b.dataset[key] - a.dataset[key];
    list.append(...[...rows].sort(order));
  });
}

addEventListener("beforeprint", () => document.querySelectorAll(".more").forEach((more) => (more.open = true)));
