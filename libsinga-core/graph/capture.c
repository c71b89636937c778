/* Replays a plan as one launch, on a device that can capture its steps as a graph. */
#include "graph/plan.h"

void capture_forget(singa_plan *plan)
{
    if (plan->graph)
        plan->device->plugin->capture.release(plan->device->handle, plan->graph);
    plan->graph = NULL;
}

/* Nothing runs here, so after a failure the plan can still go kernel by kernel. */
static void capture(singa_scope *scope, singa_plan *plan)
{
    const struct plugin *plugin = plan->device->plugin;
    void *device = plan->device->handle;
    void *queue = NULL;
    if (device_check(&scope->failure, plugin, "capture", plugin->capture.begin(device, &queue))) {
        for (size_t position = 0; position < plan->step_count; position++)
            if (!launch_on(scope, queue, &plan->steps[position]))
                break;
        void *graph = NULL;
        singa_status status = plugin->capture.end(device, queue, &graph);
        if (device_check(&scope->failure, plugin, "capture", status))
            plan->graph = graph;
    }
    if (scope_failed(scope)) {
        singa_log_message(SINGA_LOG_WARNING, "a plan will be replayed kernel by kernel: %s",
                          singa_scope_error(scope));
        singa_scope_clear_error(scope);
        capture_forget(plan);
        plan->can_capture = false;
    }
}

bool replay_captured(singa_scope *scope, singa_plan *plan)
{
    if (!plan->can_capture || scope->profiling || !plan->step_count)
        return false;
    /* The first replay on a scope goes kernel by kernel: libraries finish loading then, which they
     * cannot while capturing, and a plan that runs once is not worth a graph. */
    if (plan->fault_serial != scope->fault->serial) {
        capture_forget(plan);
        plan->fault_serial = scope->fault->serial;
        return false;
    }
    if (!plan->graph)
        capture(scope, plan);
    if (!plan->graph)
        return false;

    const struct plugin *plugin = plan->device->plugin;
    singa_status status = plugin->capture.launch(plan->device->handle, NULL, plan->graph);
    if (device_check(&scope->failure, plugin, "launching a graph", status) && plan->can_fault)
        expect_fault(scope);
    return true;
}
