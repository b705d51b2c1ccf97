/* OpenTelemetry's profiles signal, which is not stable yet: `v1development` as of opentelemetry-proto 1.10.0. */
#pragma once

#include "cli/formats/exports.h"

/*
 * Appends an ExportProfilesServiceRequest, whose bytes are also a ProfilesData. It takes what pprof_encode does. The
 * groups of --split become resources, with a `service.name` from the unit if that is a service, or else the program.
 */
void otlp_encode(const struct profile *profile, const struct query *query, const struct rows *stacks,
                 struct buffer *out);
void otlp_write(const struct exported *exported, FILE *out);
