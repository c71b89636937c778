/* Stream capture and graphs. A graph holds copies of its launches' arguments. */
#include "driver.h"

static int global_captures;
static _Thread_local CUstream capturing;
static _Thread_local CUstreamCaptureMode capture_mode;

/* No thread changes its own mode, so each has the default, GLOBAL. */
bool captures_forbid_unsafe_calls(void)
{
    return global_captures || (capturing && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED);
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    BEGIN(IN_CONTEXT);
    check_object(hStream, STREAM);
    REQUIRE(!hStream->capture && !capturing);
    hStream->capture = new_object(GRAPH, sizeof *hStream->capture);
    capturing = hStream;
    capture_mode = mode;
    global_captures += mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    return outcome;
}

static void free_graph(CUgraph graph)
{
    check_object(graph, GRAPH);
    free_work(&graph->nodes);
    free_object(graph, GRAPH);
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    BEGIN(IN_CONTEXT | ALWAYS_ACTS);
    bool began_on_this_thread = hStream && capturing == hStream;
    REQUIRE(began_on_this_thread);
    *phGraph = outcome == CUDA_SUCCESS ? hStream->capture : NULL;
    if (!*phGraph)
        free_graph(hStream->capture);
    hStream->capture = NULL;
    capturing = NULL;
    global_captures -= capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    return outcome;
}

CUresult cuGraphDestroy(CUgraph hGraph)
{
    BEGIN(IN_CONTEXT | ALWAYS_ACTS);
    free_graph(hGraph);
    return outcome;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags)
{
    BEGIN(IN_CONTEXT | UNSAFE);
    check_object(hGraph, GRAPH);
    REQUIRE(flags == 0);
    *phGraphExec = new_object(EXECUTABLE, sizeof **phGraphExec);
    for (const work *node = hGraph->nodes.first; node; node = node->next)
        append_work(&(*phGraphExec)->nodes, node->run, node->payload, node->bytes);
    return outcome;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    BEGIN(IN_CONTEXT);
    check_object(hGraphExec, EXECUTABLE);
    check_object(hStream, STREAM);
    REQUIRE(!hStream->capture);
    for (const work *node = hGraphExec->nodes.first; node; node = node->next)
        queue_work(hStream, node->run, node->payload, node->bytes);
    standin_driver.graph_launches++;
    return outcome;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec)
{
    BEGIN(IN_CONTEXT | ALWAYS_ACTS);
    check_object(hGraphExec, EXECUTABLE);
    free_work(&hGraphExec->nodes);
    free_object(hGraphExec, EXECUTABLE);
    return outcome;
}
