/* The hooks of the kinds other than CPU time. */
#pragma once

#include "daemon/capture/sampler.h"
#include "daemon/helpers/heap/flow.h"

struct programs;
struct bpf_link;

struct probes {
    VECTOR(struct bpf_link *) links;
    struct bpf_link *visits; /* to waiting threads; NULL if those are not sampled */
    int switch_event;
    struct heap_flow *flow; /* with --exact */
};

/* Before loading: only what is used costs the verifier's time. */
void probes_choose(struct programs *bpf, const struct sampler_scope *scope);
struct error *probes_attach(struct probes *probes, struct programs *bpf, const struct sampler_scope *scope,
                            struct helper *event_source);

void probes_cleanup(struct probes *probes);
