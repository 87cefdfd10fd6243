// The Action's step: fetches the program, and has it make room and watch the job.

import { appendFileSync, mkdtempSync } from "node:fs";
import path from "node:path";

import { restoreHistory } from "./history.js";
import { option, run } from "./program.js";
import { install } from "./release.js";
import { despiteTrouble, input, record, variable } from "./runner.js";

/** @typedef {{lease: number | null, need: number | null, available: number | null, means: string[]}} Started */

await despiteTrouble("the job goes on without headroom", async () => {
  const folder = mkdtempSync(path.join(variable("RUNNER_TEMP"), "headroom-"));
  const program = await install(folder);
  appendFileSync(variable("GITHUB_PATH"), `${path.dirname(program)}\n`);
  const history = path.join(folder, "history.json");
  await despiteTrouble("the job's history could not be read", () => restoreHistory(history));

  const output = await run(program, [
    ...["action", "start", "--json", `--history=${history}`, `--process=${String(process.ppid)}`],
    ...["need", "file", "target", "expand", "toolchains", "keep"].flatMap((name) => option(name, input(name))),
    ...option("platform", ...input("platforms").split(/[,\n]/)),
    ...option("tag", ...input("tags").split(/[,\n]/)),
    ...option("build-arg", ...input("build-args").split("\n")),
    ...(input("context") ? ["--", input("context")] : []),
  ]);
  if (process.exitCode) return;

  /** @type {unknown} */
  const answer = JSON.parse(output);
  const { lease, need, available, means } = /** @type {Started} */ (answer);
  record("GITHUB_STATE", { program, history, lease: lease ?? "", need: need ?? "" });
  record("GITHUB_OUTPUT", { need: need ?? "", available: available ?? "", means: means.join(",") });
});
