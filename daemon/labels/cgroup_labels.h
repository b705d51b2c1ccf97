/* What a cgroup's path says about the processes in it. The caller frees each result, which may be "". */
#pragma once

/* The innermost systemd service or scope. */
char *unit_of_cgroup(const char *path);
/* The id of the innermost container of Docker, containerd, CRI-O or Podman. */
char *container_of_cgroup(const char *path);
