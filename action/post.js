// After the job's last step: has the program report and check the budgets, and keeps the job's history.

import { saveHistory } from "./history.js";
import { option, run } from "./program.js";
import { despiteTrouble, input, variable } from "./runner.js";

const lease = variable("STATE_lease");
const history = variable("STATE_history");

if (lease) {
  await despiteTrouble("headroom has no report", async () => {
    const report = await run(variable("STATE_program"), [
      ...["action", "finish", lease, `--history=${history}`],
      ...option("need", variable("STATE_need")),
      ...option("budget", input("budget")),
      ...(["failure", "cancelled"].includes(input("job-status")) ? ["--failed"] : []),
    ]);
    process.stdout.write(report);
  });
  await despiteTrouble("the job's history could not be kept", () => saveHistory(history));
}
