// Users' text reaches the page as text nodes only.
"use strict";

const SAMPLE = { text: "The screen is gorgeous, but the fan is far too loud. Overpriced, too.", aspect: "fan", question: "" };
const HEALTH_SECONDS = 10; // A server answers /health however busy it is, so a longer silence means that it is stuck.
const ANSWER_SECONDS = 180;
const ROWS_SAID = 5;

const byId = (id) => document.getElementById(id);
const given = (id) => (byId(`${id}-field`).hidden ? "" : byId(id).value.trim());
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// A label is the model's own string, so only these two become classes.
function colourOf(labels) {
  if (new Set(labels).size > 1) return "mixed";
  return ["positive", "negative"].includes(labels[0]) ? labels[0] : "";
}

// Spans may overlap, so the text is cut at every edge. Offsets count code points, which JavaScript's strings do not.
function marked(text, rows) {
  const characters = [...text];
  const spans = rows.flatMap((row) => [
    ...(row.start === null ? [] : [{ kind: "aspect", start: row.start, end: row.end, label: row.label }]),
    ...(row.opinions ?? []).map(({ start, end }) => ({ kind: "opinion", start, end, label: row.label })),
  ]);
  const edges = [...new Set([0, characters.length, ...spans.flatMap((span) => [span.start, span.end])])];
  edges.sort((a, b) => a - b);
  return edges.slice(1).map((end, at) => {
    const piece = characters.slice(edges[at], end).join("");
    const over = spans.filter((span) => span.start < end && end <= span.end);
    if (!over.length) return piece;
    const labels = [...new Set(over.map((span) => span.label))];
    const classes = [...new Set(over.map((span) => span.kind)), colourOf(labels)];
    return Object.assign(element("mark", classes.join(" "), piece), { title: labels.join(", ") });
  });
}

const nameOf = (row) => row.aspect ?? (row.opinions?.length ? "(nothing named)" : "(the whole text)");

function line(row) {
  const share = element("span", "soft share", `${Math.round(100 * row.probabilities[row.label])}%`);
  const cells = [
    [row.aspect ?? element("span", "soft", nameOf(row))],
    "topic" in row && [row.topic ?? element("span", "soft", "(none)")],
    [element("mark", `aspect ${colourOf([row.label])}`, row.label), row.request ? " a request " : " ", share],
    "opinions" in row && [row.opinions.map((opinion) => opinion.text).join(", ")],
  ];
  return element("tr", "", ...cells.filter(Boolean).map((cell) => element("td", "", ...cell)));
}

// A screen reader reads out whatever is put here.
function say(message, hasFailed = false) {
  Object.assign(byId("status"), { textContent: message, className: hasFailed ? "failed" : "" });
}

function summary(rows) {
  const said = rows.slice(0, ROWS_SAID).map((row) => {
    const asks = row.request ? ", a request" : "";
    return `${row.aspect ?? (row.opinions?.length ? `“${row.opinions[0].text}”` : "the text")}, ${row.label}${asks}`;
  });
  if (rows.length > ROWS_SAID) said.push(`and ${rows.length - ROWS_SAID} more`);
  return `${counted(rows.length, "result")}: ${said.join("; ")}.`;
}

function show(text, all) {
  const rows = all.filter((row) => row.label !== null);
  const notes = [...new Set(all.map((row) => row.note).filter(Boolean))].join("; ");
  if (!rows.length) return notes ? say(`No answer: ${notes}.`, true) : say("No aspect or opinion found.");
  byId("marked").replaceChildren(...marked(text, rows));
  byId("rows").replaceChildren(...rows.map(line));
  byId("topic-heading").hidden = !("topic" in rows[0]);
  byId("key").hidden = byId("opinion-heading").hidden = !("opinions" in rows[0]);
  byId("answer").hidden = false;
  const lead = rows.length < all.length ? "Part of the review has no answer" : "Note";
  say(summary(rows) + (notes && `\n${lead}: ${notes}.`), Boolean(notes));
}

class Silence extends Error {}

function askForToken(cause) {
  byId("token-field").hidden = false;
  byId("token").focus();
  return new Error(cause);
}

// `answer` is undefined if it is not JSON, as a proxy's own pages are not.
function refusal(response, answer) {
  const { status } = response;
  if (status === 401 && /^bearer/i.test(response.headers.get("WWW-Authenticate"))) {
    return askForToken(byId("token").value.trim() ? "the token is wrong" : "this server needs a token");
  }
  if (status === 413) return new Error("the review is too long for this server. Analyse it in parts");
  if (status === 429) return new Error("the server is busy. Try again in a moment");
  if (typeof answer?.detail === "string") return new Error(answer.detail.replace(/^(texts|examples)\[\d+\]:? /, ""));
  if (status > 501) return new Error(`the server is not answering its proxy (status ${status}). Try again later`);
  return new Error(`something other than the server replied (status ${status}). Reload the page; you may have to sign in`);
}

async function ask(route, seconds, options = {}, stop = new AbortController()) {
  const timer = setTimeout(() => stop.abort(), 1000 * seconds);
  let response, content;
  try {
    response = await fetch(route, { ...options, cache: "no-store", signal: stop.signal });
    content = await response.text();
  } catch {
    if (stop.signal.aborted) throw new Silence("the server has stopped answering. Try again later");
    throw new Error("the server cannot be reached. Check that it is running, and try again");
  } finally {
    clearTimeout(timer);
  }
  const answer = await new Response(content).json().catch(() => undefined);
  if (response.ok && (answer?.results || answer?.engine)) return answer;
  throw refusal(response, answer);
}

// A long wait is right for a busy server, so its health is asked meanwhile.
async function post(route, body) {
  const [headers, token] = [{ "Content-Type": "application/json" }, byId("token").value.trim()];
  if (!byId("token-field").hidden && token) {
    if (/[^!-~]/.test(token)) throw askForToken("the token is wrong");
    headers.Authorization = `Bearer ${token}`;
  }
  const stop = new AbortController();
  const check = () => ask("health", HEALTH_SECONDS).catch((error) => error instanceof Silence && stop.abort());
  const watch = setInterval(check, 1000 * HEALTH_SECONDS);
  try {
    return (await ask(route, ANSWER_SECONDS, { method: "POST", headers, body: JSON.stringify(body) }, stop)).results;
  } finally {
    clearInterval(watch);
  }
}

// Asked before each analysis, since the server may have been started anew with another model or a token.
async function fitToModel() {
  const model = await ask("health", HEALTH_SECONDS);
  byId("aspect-field").hidden = model.finds_aspects || !["aspect", null].includes(model.task);
  byId("question-field").hidden = !model.reads_questions;
  byId("pair-field").hidden = model.task !== "pair";
  byId("token-field").hidden &&= !model.needs_token;
  return model;
}

function checkLength(text, most, what) {
  const { length } = [...text];
  if (length <= most) return;
  const limit = most.toLocaleString("en");
  throw new Error(`${what} has ${counted(length, "character")}, and this server reads up to ${limit}. Shorten it`);
}

// A review that is over the server's limit for one text goes as several, cut only where a line or a sentence ends.
async function find(text, most) {
  const end = String.raw`(?<=\n|[。！？]|[.!?]["'”’)]*\s)`;
  const texts = text.match(new RegExp(`[^]{1,${most}}(?:$|${end})|[^]+?(?:$|${end})`, "gu"));
  for (const part of texts) checkLength(part, most, "a sentence of the review");
  let before = 0;
  const moved = (span) => (span.start === null ? span : { ...span, start: span.start + before, end: span.end + before });
  return (await post("find", { texts, question: given("question") })).flatMap((rows, at) => {
    before += at && [...texts[at - 1]].length;
    return rows.map((row) => ({ ...moved(row), ...(row.opinions && { opinions: row.opinions.map(moved) }) }));
  });
}

function judge(text, most) {
  checkLength(text, most, "the review");
  const examples = [{ text, aspect: given("aspect"), text_pair: given("pair") }];
  return post("predict", { examples, question: given("question") });
}

async function analyse(event) {
  event.preventDefault();
  if (byId("send").ariaDisabled === "true") return;
  const text = byId("text").value;
  byId("send").ariaDisabled = byId("answer").hidden = true;
  say("Reading…");
  try {
    const model = await fitToModel();
    if (model.task === "aspect" && !model.finds_aspects && !byId("aspect").value.trim()) {
      byId("aspect").focus();
      throw new Error("this model needs an aspect to judge");
    }
    show(text, await (model.finds_aspects ? find : judge)(text, model.max_characters));
  } catch (error) {
    say(`No answer: ${error.message}.`, true);
  }
  byId("send").ariaDisabled = false;
}

byId("form").addEventListener("submit", analyse);
byId("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("form").requestSubmit();
});
// The sample is offered only while there is nothing that it would replace.
byId("text").addEventListener("input", () => (byId("sample").hidden = Boolean(byId("text").value)));
byId("sample").addEventListener("click", () => {
  for (const [id, value] of Object.entries(SAMPLE)) byId(id).value = value;
  byId("form").requestSubmit();
});
// A paste replaces the sample, wherever the cursor is.
byId("text").addEventListener("paste", () => byId("text").value === SAMPLE.text && byId("text").select());
fitToModel().catch((error) => byId("status").textContent || say(`Not ready: ${error.message}.`, true));
