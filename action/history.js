// Carries the job's history from one run to the next, in the repository's cache. github.com has the second version of
// that service. Enterprise servers and act have the first.

import { createHash, randomUUID } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";

import { request } from "./http.js";
import { input, variable } from "./runner.js";

/** @param {string} text */
const hash = (text) => createHash("sha256").update(text).digest("hex");

/** Keeps these entries, which are plain JSON, apart from the archives of actions/cache. */
const version = hash("headroom job history 1");

/** An entry cannot be replaced, so each run adds one that starts with this, and the newest is read. */
function keyPrefix() {
  const job = [variable("GITHUB_WORKFLOW"), variable("GITHUB_JOB"), process.arch, input("history")];
  return `headroom-${hash(JSON.stringify(job)).slice(0, 32)}-`;
}

const authorization = () => ({ Authorization: `Bearer ${variable("ACTIONS_RUNTIME_TOKEN")}` });
const firstVersionHeaders = () => ({ ...authorization(), Accept: "application/json;api-version=6.0-preview.1" });

/** @param {string} resource */
const firstVersionUrl = (resource) => `${variable("ACTIONS_CACHE_URL")}_apis/artifactcache/${resource}`;

/** @typedef {Record<string, string | number | boolean | undefined>} Answer */

/**
 * @param {string | URL} url
 * @param {Record<string, string>} headers
 * @param {object} [message] Without one, the method is GET.
 */
async function ask(url, headers, message) {
  const options = message && { method: "POST", body: JSON.stringify(message) };
  const body = await request(url, { ...options, headers: { ...headers, "Content-Type": "application/json" } });
  /** @type {unknown} */
  const answer = JSON.parse(String(body) || "{}");
  return /** @type {Answer} */ (answer);
}

/**
 * @param {string} method
 * @param {object} message
 */
function call(method, message) {
  const url = new URL(`/twirp/github.actions.results.api.v1.CacheService/${method}`, variable("ACTIONS_RESULTS_URL"));
  return ask(url, authorization(), { ...message, version });
}

/** @param {Answer} answer */
function accepted(answer) {
  if (!answer.ok) throw new Error(String(answer.message ?? "the cache refused it"));
  return answer;
}

/**
 * @typedef {object} Cache
 * @property {(prefix: string) => Promise<Answer[string]>} find The address of the newest entry, if there is one.
 * @property {(key: string, body: string) => Promise<void>} add
 */

/** @type {Cache} */
const secondVersion = {
  async find(prefix) {
    const answer = await call("GetCacheEntryDownloadURL", { key: prefix, restore_keys: [prefix] });
    return answer.signed_download_url ?? answer.signedDownloadUrl;
  },
  async add(key, body) {
    const entry = accepted(await call("CreateCacheEntry", { key }));
    const url = String(entry.signed_upload_url ?? entry.signedUploadUrl);
    await request(url, { method: "PUT", headers: { "x-ms-blob-type": "BlockBlob" }, body });
    accepted(await call("FinalizeCacheEntryUpload", { key, size_bytes: String(Buffer.byteLength(body)) }));
  },
};

/** @type {Cache} */
const firstVersion = {
  async find(prefix) {
    const url = firstVersionUrl(`cache?keys=${prefix},${prefix}&version=${version}`);
    return (await ask(url, firstVersionHeaders())).archiveLocation;
  },
  async add(key, body) {
    const size = Buffer.byteLength(body);
    const entry = await ask(firstVersionUrl("caches"), firstVersionHeaders(), { key, version, cacheSize: size });
    const url = firstVersionUrl(`caches/${String(entry.cacheId)}`);
    const range = { "Content-Type": "application/octet-stream", "Content-Range": `bytes 0-${String(size - 1)}/*` };
    await request(url, { method: "PATCH", headers: { ...firstVersionHeaders(), ...range }, body });
    await ask(url, firstVersionHeaders(), { size });
  },
};

/** Nothing where no history is kept. */
function cache() {
  if (input("history").toLowerCase() === "false") return undefined;
  if (variable("ACTIONS_CACHE_SERVICE_V2")) return secondVersion;
  return variable("ACTIONS_CACHE_URL") ? firstVersion : undefined;
}

/** @param {string} file */
export async function restoreHistory(file) {
  const url = await cache()?.find(keyPrefix());
  if (url) writeFileSync(file, await request(String(url)));
}

/** @param {string} file */
export async function saveHistory(file) {
  if (existsSync(file)) await cache()?.add(keyPrefix() + randomUUID(), readFileSync(file, "utf8"));
}
