/* OpenTelemetry's profiles signal, which is not stable yet: `v1development` as of opentelemetry-proto 1.10.0. */
#pragma once

#include "cli/formats/exports.h"
#include "cli/formats/group_labels.h"

/*
 * Appends an ExportProfilesServiceRequest, whose bytes are also a ProfilesData. It takes what pprof_encode does. The
 * labels of threads become resources, with a `service.name` from the unit if that is a service, or else the program.
 * Those of samples become attributes of samples, and a trace's and a span's ID a link.
 */
void otlp_encode(const struct profile *profile, const struct query *query, const struct rows *stacks,
                 const struct label_editor *editor, uint32_t depth_max, struct buffer *out);
void otlp_write(const struct exported *exported, FILE *out);
