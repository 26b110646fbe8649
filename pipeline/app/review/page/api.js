// These are the server's routes, and the types of their answers.

/**
 * @template Item
 * @typedef {{ items: Item[], total: number }} Listing It is cut if the total is larger.
 */

/**
 * @typedef {{ start: number, end: number }} Stretch
 * @typedef {Stretch & { label: string, author?: string }} Segment
 * @typedef {{ segments: Segment[], reviewed: Stretch[], dismissed: Segment[] }} Items
 * @typedef {Items & { complete: boolean }} Decisions
 * @typedef {Decisions & { revision: number, held_out: boolean, has_clashed: boolean }} Labels
 * @typedef {{ remove?: Partial<Items>, add?: Partial<Items>, complete?: boolean }} Edit
 *
 * @typedef {"overlapping" | "exclusive" | "point"} Kind
 * @typedef {{ name: string, key: string, colour: number, kind: Kind }} CodedClass
 * @typedef {{ action: string, old: CodedClass, new: string | null }} ClassEdit
 * @typedef {{ action: string, name?: string, to?: string, key?: string, kind?: string }} ClassChange
 *
 * @typedef {{ video: string, segment: [number, number], score: number, label: string }} Hit
 * @typedef {Hit & { labeled: string[] }} Found
 * @typedef {{ hits: Hit[], doubts: number[], is_unfamiliar: boolean }} VideoGuesses
 * @typedef {{ video: string, seconds: number, reason: string }} Place
 * @typedef {{ video: string, segments: number }} Use
 * @typedef {Use & { complete: boolean, held_out: boolean }} Labeled
 *
 * @typedef {object} Overview
 * @property {string} name
 * @property {number | null} videos It is null while a large store is being read.
 * @property {number} complete
 * @property {string | null} model
 * @property {boolean} has_text
 * @property {CodedClass[]} classes
 * @property {ClassEdit | null} last_class_edit
 * @property {Listing<Labeled>} labeled
 * @property {string} version
 *
 * @typedef {object} Video
 * @property {string} id
 * @property {string[]} marks
 * @property {number} seconds
 * @property {number} fps
 * @property {string} source
 * @property {string | null} link
 * @property {boolean} at_hand
 * @property {boolean} needs_conversion
 * @property {string} problem
 * @property {{ seconds: number, jpeg: string }[]} thumbnails
 * @property {Labels} labels
 *
 * @typedef {object} TrainingState
 * @property {"idle" | "running" | "done" | "failed" | "cancelled" | "interrupted"} state
 * @property {string} message
 * @property {string[]} lines
 * @property {number | null} fraction
 *
 * @typedef {object} ModelScores
 * @property {string} name
 * @property {string} role
 * @property {string} created_at
 * @property {number} videos
 * @property {[string, number][]} figures
 * @property {[string, number][]} classes
 */

// A browser finishes a request after the page has closed only if it is small.
const MOST_KEPT_ALIVE_SIGNS = 10_000;

export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status It is 0 if the server did not answer.
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} method
 * @param {string} route
 * @param {Record<string, string>} query
 * @param {unknown} [content]
 */
async function request(method, route, query = {}, content) {
  const body = JSON.stringify(content);
  const keepalive = body !== undefined && body.length < MOST_KEPT_ALIVE_SIGNS;
  const address = `/api/${route}?${new URLSearchParams(query)}`;
  const response = await fetch(address, { method, body, keepalive }).catch(() => {
    throw new Refusal("The app's server does not answer.", 0);
  });
  if (response.ok) return response;
  const isJson = response.headers.get("Content-Type")?.includes("json");
  throw new Refusal(
    isJson ? (await response.json()).error : await response.text(),
    response.status,
  );
}

/** @param {Parameters<typeof request>} question */
const ask = async (...question) => (await request(...question)).json();

export const api = {
  /** @type {(reread: boolean) => Promise<Overview>} */
  overview: (reread) => ask("GET", "overview", reread ? { reread: "" } : {}),
  /** @type {(id: string) => Promise<Video>} */
  video: (id) => ask("GET", "video", { id }),
  /** @type {(file: Record<string, string>) => Promise<{ times: number[], offset: number }>} */
  frames: (file) => ask("GET", "frames", file),
  /** @type {(id: string) => Promise<{ store: string, video: number }>} */
  versions: (id) => ask("GET", "versions", { id }),
  /** @type {(id: string) => Promise<Labels>} */
  labels: (id) => ask("GET", "labels", { id }),
  /** @type {(video: Video, edit: Edit, newClass?: ClassChange) => Promise<Labels>} */
  save: ({ id, marks }, edit, newClass) =>
    ask("PATCH", "labels", { id }, { ...edit, marks, new_class: newClass }),
  /** @type {(change: ClassChange) => Promise<Overview>} */
  changeClass: (change) => ask("POST", "classes", {}, change),
  /** @type {(id: string) => Promise<VideoGuesses>} */
  guesses: (id) => ask("GET", "guesses", { id }),

  /** @type {() => Promise<Listing<Place>>} */
  queue: () => ask("GET", "queue"),
  /** @type {(q: string) => Promise<Listing<string>>} */
  names: (q) => ask("GET", "names", { q }),
  /** @type {(q: string) => Promise<Listing<Use>>} */
  uses: (q) => ask("GET", "uses", { q }),
  /** @type {(q: string) => Promise<Found[]>} */
  search: (q) => ask("GET", "search", { q }),
  /** @type {(id: string, example: Segment) => Promise<Found[]>} */
  alike: (id, { start, end, label }) => ask("POST", "like", { id }, { start, end, label }),

  /** @type {() => Promise<string>} */
  missing: () => ask("GET", "missing"),
  /** @type {() => Promise<string>} */
  estimate: () => ask("POST", "estimate"),
  /** @type {(method: "GET" | "POST" | "DELETE") => Promise<TrainingState>} */
  training: (method) => ask(method, "training"),
  /** @type {() => Promise<ModelScores[]>} */
  models: () => ask("GET", "models"),
  /** @type {(id: string) => Promise<null>} */
  chooseModel: (id) => ask("PUT", "model", { id }),
  /** @type {(name: string) => Promise<Response>} */
  download: (name) => request("GET", "download", { name }),
};
