// The downloads and the cache's second version, against a server on loopback. tests/lab/action_test.cpp runs these, and
// has the Action as a whole.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import path from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { inspect } from "node:util";

import { restoreHistory, saveHistory } from "./history.js";
import { run } from "./program.js";
import { install } from "./release.js";

const scratch = mkdtempSync(path.join(tmpdir(), "headroom-"));
const newFolder = () => mkdtempSync(path.join(scratch, "folder-"));
process.on("exit", () => {
  rmSync(scratch, { recursive: true });
});

/** @typedef {import("node:http").IncomingMessage} Request */

/**
 * Returns the server's address. A number as an answer is a status.
 * @param {(request: Request, body: string) => Buffer | string | number} answer
 */
async function serve(answer) {
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      const reply = answer(request, body);
      if (typeof reply === "number") response.writeHead(reply).end();
      else response.end(reply);
    });
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${String(/** @type {import("node:net").AddressInfo} */ (server.address()).port)}`;
}

mkdirSync(path.join(scratch, "top/bin"), { recursive: true });
writeFileSync(path.join(scratch, "top/bin/headroom"), "the program");
const tarball = execFileSync("tar", ["-czf", "-", "-C", scratch, "top"]);
const checksum = createHash("sha256").update(tarball).digest("hex");

/**
 * The content of the program that these inputs give.
 * @param {string} release
 */
async function installed(release, sha256 = "") {
  Object.assign(process.env, { INPUT_RELEASE: release, INPUT_SHA256: sha256 });
  return readFileSync(await install(newFolder()), "utf8");
}

await test("a download is used only with the right checksum, and outlasts a busy server", async () => {
  let busy = 1;
  /** @type {string | number} */
  let sums = `${"0".repeat(64)}  other.tar.gz\n${checksum} *a.tar.gz\r\n`;
  const server = await serve((request) => (busy-- > 0 ? 503 : request.url === "/SHA256SUMS" ? sums : tarball));
  const url = `${server}/a.tar.gz`;
  assert.equal(await installed(url), "the program");
  await assert.rejects(installed(url, "f".repeat(64)), /has the checksum/);
  await assert.rejects(installed(url, "sha256:"), /has the checksum/);
  sums = `${"0".repeat(64)}  a.tar.gz\n`;
  await assert.rejects(installed(url), /has the checksum/);
  sums = "<html>";
  await assert.rejects(installed(url), /does not list a.tar.gz/);
  sums = 404;
  await assert.rejects(installed(url), /cannot download SHA256SUMS/);
  assert.equal(await installed(url, checksum.toUpperCase()), "the program");
  await assert.rejects(installed(url.replace("//", "//me:secret@")), (error) => !inspect(error).includes("secret"));
});

await test("a program that lacks one of the Action's options is trouble, and not bad input", async () => {
  const program = path.join(newFolder(), "headroom");
  writeFileSync(program, '#!/bin/sh\n[ "$3" = --help ] && echo --need || exit 2\n', { mode: 0o755 });
  await assert.rejects(run(program, ["action", "start", "--need=1GB", "--newer"]), /older than the Action/);
  assert.equal(process.exitCode, undefined);
});

await test("a local file must match only a checksum that it has", async () => {
  const folder = newFolder();
  const file = path.join(folder, "a b.tar.gz");
  writeFileSync(file, tarball);
  assert.equal(await installed(file), "the program");
  writeFileSync(path.join(folder, "SHA256SUMS"), `${"0".repeat(64)}  a b.tar.gz\n`);
  await assert.rejects(installed(file), /has the checksum/);
});

await test("each job of a matrix gets its own newest history back from the cache's second version", async () => {
  /** @type {{key: string, content?: string, whole?: boolean}[]} */
  const entries = [];
  const url = await serve((request, body) => {
    const [, blob] = /^\/blob\/(\d+)$/.exec(request.url ?? "") ?? [];
    const stored = entries[Number(blob)];
    if (stored && request.headers.authorization) return 403;
    if (stored && request.method === "GET") return stored.content ?? 404;
    if (stored) return request.headers["x-ms-blob-type"] === "BlockBlob" ? ((stored.content = body), 201) : 400;

    if (request.headers.authorization !== "Bearer token") return 401;
    /** @type {unknown} */
    const parsed = JSON.parse(body);
    const message = /** @type {{key: string, restore_keys: string[], size_bytes: string}} */ (parsed);
    const entry = entries.find(({ key }) => key === message.key);
    switch (request.url?.replace("/twirp/github.actions.results.api.v1.CacheService/", "")) {
      case "CreateCacheEntry":
        if (entry) return 409;
        entries.push({ key: message.key });
        return JSON.stringify({ ok: true, signed_upload_url: `${url}/blob/${String(entries.length - 1)}` });
      case "FinalizeCacheEntryUpload":
        if (!entry) return 404;
        entry.whole = entry.content?.length === Number(message.size_bytes);
        return JSON.stringify({ ok: entry.whole });
      case "GetCacheEntryDownloadURL": {
        const [start = "none"] = message.restore_keys;
        const found = entries.findLastIndex(({ key, whole }) => whole && key.startsWith(start));
        return JSON.stringify(found < 0 ? {} : { ok: true, signed_download_url: `${url}/blob/${String(found)}` });
      }
      default:
        return 404;
    }
  });
  Object.assign(process.env, {
    ACTIONS_CACHE_SERVICE_V2: "True",
    ACTIONS_RESULTS_URL: `${url}/`,
    ACTIONS_RUNTIME_TOKEN: "token",
  });

  /** @type {(matrix: string, written: string) => Promise<string | undefined>} */
  const runJob = async (matrix, written) => {
    process.env.INPUT_HISTORY = matrix;
    const file = path.join(newFolder(), "history.json");
    await restoreHistory(file);
    const found = existsSync(file) ? readFileSync(file, "utf8") : undefined;
    writeFileSync(file, written);
    await saveHistory(file);
    return found;
  };
  assert.equal(await runJob("cuda", "first"), undefined);
  assert.equal(await runJob("cpu", "other"), undefined);
  assert.equal(await runJob("cuda", "second"), "first");
  assert.equal(await runJob("cuda", "third"), "second");
  assert.equal(await runJob("false", "none"), undefined);
  assert.equal(entries.length, 4);
});
