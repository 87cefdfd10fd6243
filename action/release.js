// Fetches the program, checks it and unpacks it.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import path from "node:path";

import { request } from "./http.js";
import { input, variable } from "./runner.js";

/** The tarball of the version that this checkout builds, in the repository that the workflow names. */
function ownRelease() {
  const project = readFileSync(new URL("../CMakeLists.txt", import.meta.url), "utf8");
  const version = /^project\(headroom VERSION ([\d.]+)/m.exec(project)?.[1];
  const repository = variable("GITHUB_ACTION_REPOSITORY");
  if (!version || !repository) throw new Error("this copy of the action has no release; name one in the input release");
  const architecture = process.arch === "x64" ? "amd64" : process.arch;
  const name = `headroom-${version}-linux-${architecture}.tar.gz`;
  return `${variable("GITHUB_SERVER_URL")}/${repository}/releases/download/v${version}/${name}`;
}

/**
 * @param {string} sums As sha256sum writes them.
 * @param {string} name
 */
function checksumIn(sums, name) {
  for (const line of sums.split("\n")) {
    const [, checksum, file] = /^([0-9a-f]{64}) [ *](?:\.\/)?(.*?)\r?$/i.exec(line) ?? [];
    if (checksum && file === name) return checksum;
  }
  throw new Error(`SHA256SUMS does not list ${name}`);
}

/** @typedef {{name: string, tarball: Buffer, sums: () => Promise<string | undefined>}} Release */

/**
 * @param {URL} url
 * @returns {Promise<Release>}
 */
async function download(url) {
  const name = decodeURIComponent(path.posix.basename(url.pathname));
  /** @type {(file: string, from: URL) => Promise<Buffer>} */
  const get = (file, from) =>
    request(from, {}, 60).catch((/** @type {unknown} */ cause) => {
      throw new Error(`cannot download ${file}`, { cause });
    });
  return {
    name,
    tarball: await get(name, url),
    sums: async () => String(await get("SHA256SUMS", new URL("SHA256SUMS", url))),
  };
}

/**
 * A file of the job's own needs no checksum, but must match one that lies beside it.
 * @param {string} file
 * @returns {Release}
 */
function read(file) {
  const sums = path.join(path.dirname(file), "SHA256SUMS");
  return {
    name: path.basename(file),
    tarball: readFileSync(file),
    sums: () => Promise.resolve(existsSync(sums) ? readFileSync(sums, "utf8") : undefined),
  };
}

/**
 * Returns the program's path.
 * @param {string} folder
 */
export async function install(folder) {
  if (process.platform !== "linux") throw new Error("headroom runs on Linux only");
  const source = input("release") || ownRelease();
  const release = /^https?:\/\//i.test(source) ? await download(new URL(source)) : read(source);

  const sums = input("sha256") ? undefined : await release.sums();
  const expected = sums === undefined ? input("sha256").replace(/^sha256:/i, "") : checksumIn(sums, release.name);
  const actual = createHash("sha256").update(release.tarball).digest("hex");
  if ((expected || input("sha256")) && actual !== expected.toLowerCase()) {
    throw new Error(`${release.name} has the checksum ${actual} instead of ${expected}, so it was not run`);
  }

  execFileSync("tar", ["-xzf", "-", "--strip-components=1", "--no-same-owner", "-C", folder], {
    input: release.tarball,
    stdio: "pipe",
  });
  return path.join(folder, "bin", "headroom");
}
