/* OpenTelemetry's profiles signal, which is not stable yet: this is `v1development` as of OTLP_VERSION. */
#pragma once

#include "cli/formats/exports.h"

/* Of opentelemetry-proto. */
#define OTLP_VERSION "1.10.0"

/*
 * Appends an ExportProfilesServiceRequest, whose bytes are also a ProfilesData. It takes what pprof_encode does. The
 * groups of --split become resources, with a `service.name` from the unit if that is a service, or else the program.
 */
void otlp_encode(const struct profile *profile, const struct query *query, const struct rows *stacks,
                 struct buffer *out);
void otlp_write(const struct exported *exported, FILE *out);
