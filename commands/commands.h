#pragma once

#include "commands/arguments.h"

namespace headroom {

/// The commands that do more than have one of the host's operations performed.

Reply run_status(const Arguments& arguments);
Reply run_plan(const Arguments& arguments);
Reply run_merge(const Arguments& arguments);
Reply run_cache_import(const Arguments& arguments);
Reply run_cache_export(const Arguments& arguments);
Reply run_cache_ls(const Arguments& arguments);
Reply run_cache_rm(const Arguments& arguments);
Reply run_cache_gc(const Arguments& arguments);
Reply run_cache_stats(const Arguments& arguments);
Reply run_cache_verify(const Arguments& arguments);
Reply run_job_started(const Arguments& arguments);
Reply run_job_completed(const Arguments& arguments);
Reply run_attend(const Arguments& arguments);
Reply run_hook_install(const Arguments& arguments);
Reply run_report(const Arguments& arguments);
Reply run_replay(const Arguments& arguments);
Reply run_doctor(const Arguments& arguments);
Reply run_thaw(const Arguments& arguments);
Reply run_retire(const Arguments& arguments);
/// `headroom run`
Reply run_command(const Arguments& arguments);

}  // namespace headroom
