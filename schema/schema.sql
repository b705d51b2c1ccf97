-- Times are nanoseconds since 1970. An id or a line of 0 means unknown. docs/database.md describes the blobs.

CREATE TABLE boots (
    id INTEGER PRIMARY KEY,
    host TEXT NOT NULL,
    boot_id TEXT NOT NULL,
    UNIQUE (host, boot_id)
);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    boot INTEGER NOT NULL REFERENCES boots,
    since INTEGER NOT NULL,
    until INTEGER NOT NULL,
    period INTEGER NOT NULL,
    cpus INTEGER NOT NULL,
    taken INTEGER NOT NULL -- samples, stored or lost
);

CREATE TABLE losses (
    since INTEGER NOT NULL,
    until INTEGER NOT NULL,
    reason TEXT NOT NULL,
    count INTEGER NOT NULL
);

CREATE TABLE processes (
    id INTEGER PRIMARY KEY,
    boot INTEGER NOT NULL REFERENCES boots,
    pid INTEGER NOT NULL,
    started INTEGER NOT NULL, -- nanoseconds since the boot
    exec INTEGER NOT NULL,
    UNIQUE (pid, started, exec, boot)
);

CREATE TABLE labels (
    id INTEGER PRIMARY KEY,
    program TEXT NOT NULL,
    uid INTEGER NOT NULL,
    user TEXT NOT NULL,
    cgroup TEXT NOT NULL,
    unit TEXT NOT NULL,
    container TEXT NOT NULL
);
CREATE INDEX labels_by_program ON labels (program, cgroup);

-- A thread has one row for each name and set of labels that it was sampled with.
CREATE TABLE threads (
    id INTEGER PRIMARY KEY,
    process INTEGER NOT NULL REFERENCES processes,
    tid INTEGER NOT NULL,
    name TEXT NOT NULL,
    labels INTEGER NOT NULL REFERENCES labels
);
CREATE INDEX threads_by_process ON threads (process, tid);

CREATE TABLE modules (
    id INTEGER PRIMARY KEY,
    origin INTEGER NOT NULL,
    name TEXT NOT NULL,
    path TEXT NOT NULL,
    build_id TEXT NOT NULL,
    content_hash INTEGER NOT NULL,
    layout TEXT NOT NULL
);
CREATE INDEX modules_by_content ON modules (content_hash, name);

CREATE TABLE files (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL UNIQUE
);

CREATE TABLE functions (
    id INTEGER PRIMARY KEY,
    module INTEGER NOT NULL REFERENCES modules,
    name TEXT NOT NULL,
    instance TEXT NOT NULL,
    linkage_name TEXT NOT NULL,
    namespace TEXT NOT NULL,
    file INTEGER NOT NULL,
    line INTEGER NOT NULL,
    unnamed INTEGER NOT NULL
);
CREATE INDEX functions_by_module ON functions (module);

-- A location's id is 256 times its page's id, plus its place in the page.
CREATE TABLE location_pages (
    id INTEGER PRIMARY KEY,
    module INTEGER NOT NULL REFERENCES modules,
    count INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX location_pages_by_module ON location_pages (module);

CREATE TABLE blocks (
    id INTEGER PRIMARY KEY,
    kind INTEGER NOT NULL,
    tier INTEGER NOT NULL,
    slot_start INTEGER NOT NULL,
    program TEXT NOT NULL,
    samples INTEGER NOT NULL,
    weight INTEGER NOT NULL,
    first_time INTEGER NOT NULL,
    last_time INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX blocks_by_time ON blocks (kind, tier, slot_start, program);
