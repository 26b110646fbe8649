// Ties the parts of the page together, goes from video to video, and follows the store.

/** @import { ClassChange, Hit, Overview } from "./api.js" */
import { api } from "./api.js";
import { ClassPanel } from "./class_panel.js";
import { Classes } from "./classes.js";
import { commandsOf, commandWith, connectCommands } from "./commands.js";
import { attempt, byId, focusTimeline, showTab, sleep, tell, textOf } from "./dom.js";
import { connectDownloads } from "./downloads.js";
import { Editor } from "./editor.js";
import { connectGestures } from "./gestures.js";
import { Lists } from "./lists.js";
import { showModels } from "./models.js";
import { connectNameField } from "./naming.js";
import { Search } from "./search.js";
import { Training } from "./training.js";

const POLL_MILLISECONDS = 2000;

const classes = new Classes();
const editor = new Editor(classes, ({ complete }) => {
  if (complete !== undefined) showQueue().catch(tell);
  if (editor.edits.isSaved) showStore(false).catch(tell);
});
const lists = new Lists(open);
const search = new Search(lists);
const training = new Training({ requireSaved, ended: () => showStore(true) });
const commands = commandsOf(editor, {
  nextVideo,
  findAlike: () => search.byExample(lists.current, editor.segment),
  train: () => training.prepare(),
});
const classPanel = new ClassPanel(classes, {
  change: changeClass,
  meaningOf: (key) => commandWith(commands, key)?.[1],
  lists,
});
/** @type {Overview | undefined} */
let overview;
/** @type {Set<string>} `nextVideo` skips these videos, which have been opened. */
const seen = new Set();
let latestOpening = 0;
let latestOverview = 0;

/** @param {boolean} reread */
async function showStore(reread) {
  const asked = ++latestOverview;
  const [before, now] = [overview, await api.overview(reread)];
  if (asked !== latestOverview) return;
  overview = now;
  classes.set(now.classes);
  lists.showOverview(now);
  search.setHasText(now.has_text);
  classPanel.show(now);
  if (before?.version === now.version && !reread) return;
  // The classes or the model have changed.
  editor.draw();
  const models = showModels(() => showStore(false));
  await Promise.all([models, editor.openEdits?.reread(), showGuesses()]);
}

async function showQueue() {
  const queue = await api.queue();
  lists.showQueue(queue);
  return queue.items;
}

async function showGuesses() {
  const { guesses, openEdits } = editor;
  const note = byId("guesses-note");
  note.textContent = overview?.model ? "The model is looking…" : "No model has guesses yet.";
  if (!overview?.model || !openEdits) return;
  const found = await api.guesses(openEdits.video.id).catch((error) => {
    note.textContent = "The model could not look.";
    throw error;
  });
  if (guesses !== editor.guesses) return;
  guesses.set(found);
  editor.draw();
  note.textContent = found.is_unfamiliar
    ? "Unfamiliar footage has no guesses. Label some, and train."
    : `Guesses by ${overview.model}`;
}

async function requireSaved() {
  await editor.openEdits?.saving;
  if (editor.openEdits?.isSaved === false) throw new Error("Your last edit is not saved yet.");
}

/** @param {ClassChange} change */
async function changeClass(change) {
  if (change.action !== "add") editor.marking.requireNoneRunning();
  await requireSaved();
  await api.changeClass(change);
  await showStore(false);
}

const videoInAddress = () => new URLSearchParams(location.hash.slice(1)).get("video");

/** @param {string} video */
const addressOf = (video) => `#${new URLSearchParams({ video })}`;

/**
 * @param {string} id
 * @param {Hit} [hit]
 */
async function open(id, hit) {
  const opening = ++latestOpening;
  if (id !== lists.current) {
    await requireSaved();
    const video = await api.video(id);
    // The person may have gone on editing, or have chosen yet another video.
    await requireSaved();
    editor.marking.requireNoneRunning();
    if (opening !== latestOpening) return;
    if (id !== videoInAddress()) {
      history[lists.current ? "pushState" : "replaceState"](null, "", addressOf(id));
    }
    seen.add(id);
    editor.open(video);
    lists.markCurrent(id);
    showGuesses().catch(tell);
  }
  focusTimeline();
  if (hit) editor.goToHit(hit);
}

// Once the queue is empty, it goes through the labeled videos.
async function nextVideo() {
  await requireSaved();
  const isOther = (/** @type {{ video: string }} */ { video }) => video !== lists.current;
  const waiting = (await showQueue()).filter(isOther);
  const others = waiting.length ? waiting : overview?.labeled.items.filter(isOther) ?? [];
  const next = others.find(({ video }) => !seen.has(video)) ?? others[0];
  if (!next) throw new Error("The store has no other video.");
  await open(next.video);
}

// Another tab, or a command, may have changed the video, the classes or the model.
async function catchUp() {
  const edits = editor.openEdits;
  if (!edits) return;
  const versions = await api.versions(edits.video.id);
  if (versions.video > edits.stored.revision && edits.isSaved) {
    await edits.reread();
    tell("This video was changed elsewhere. You see those changes now.");
    await showStore(false);
  } else if (versions.store !== overview?.version || overview.videos === null) {
    await showStore(false);
  }
}

async function followStore() {
  while (true) {
    await sleep(POLL_MILLISECONDS);
    if (document.hidden) continue;
    const problem = await catchUp().then(() => "", textOf);
    Object.assign(byId("offline"), { textContent: problem, hidden: !problem });
  }
}

async function start() {
  await showStore(true);
  training.resume().catch(tell);
  followStore();
  const wanted = videoInAddress();
  if (wanted) await Promise.all([open(wanted).catch(tell), showQueue()]);
  if (!latestOpening || (wanted && latestOpening === 1 && !lists.current)) await nextVideo();
}

const saveTypedName = connectNameField(editor);
connectCommands(editor, commands);
connectGestures(editor);
connectDownloads(requireSaved);
for (const button of byId("tabs").querySelectorAll("button")) {
  button.onclick = () => showTab(button.dataset.tab ?? "");
}
addEventListener(
  "popstate",
  () =>
    attempt(() =>
      open(videoInAddress() ?? lists.current).finally(() =>
        history.replaceState(null, "", addressOf(lists.current))
      )
    ),
);
addEventListener("pagehide", saveTypedName);
addEventListener("beforeunload", (event) => {
  if (editor.openEdits?.isSaved === false || editor.marking.starts.size) event.preventDefault();
  saveTypedName();
});
start().catch(tell);
