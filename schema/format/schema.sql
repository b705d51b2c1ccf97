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
    count INTEGER NOT NULL,
    kind INTEGER NOT NULL
);

-- Sampled CPU time beside the kernel's own account of it, in stretches of up to 10 minutes.
CREATE TABLE cpu_accounts (
    since INTEGER NOT NULL,
    until INTEGER NOT NULL,
    period INTEGER NOT NULL,
    stored INTEGER NOT NULL,
    lost INTEGER NOT NULL,
    used INTEGER NOT NULL,
    stolen INTEGER NOT NULL,
    wakeups INTEGER NOT NULL,
    lower_bound INTEGER NOT NULL
);

CREATE TABLE processes (
    id INTEGER PRIMARY KEY,
    boot INTEGER NOT NULL REFERENCES boots,
    pid INTEGER NOT NULL,
    started INTEGER NOT NULL, -- nanoseconds since the boot
    exec INTEGER NOT NULL,
    brief INTEGER NOT NULL, -- it is known to have lived for less than a minute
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
    labels INTEGER NOT NULL REFERENCES labels,
    last_used INTEGER NOT NULL -- by a block, to 5 minutes
);
CREATE INDEX threads_by_process ON threads (process, tid);
CREATE INDEX threads_by_use ON threads (tid = 0, last_used);

CREATE TABLE modules (
    id INTEGER PRIMARY KEY,
    origin INTEGER NOT NULL,
    name TEXT NOT NULL,
    path TEXT NOT NULL,
    build_id TEXT NOT NULL,
    content_hash INTEGER NOT NULL,
    layout TEXT NOT NULL,
    renamed INTEGER NOT NULL -- if its locations were given other functions: a time just after that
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

-- When a block last used one of the page's locations, to 5 minutes.
CREATE TABLE page_uses (
    page INTEGER PRIMARY KEY,
    last_used INTEGER NOT NULL
);

CREATE TABLE blocks (
    id INTEGER PRIMARY KEY,
    kind INTEGER NOT NULL,
    tier INTEGER NOT NULL,
    slot_start INTEGER NOT NULL,
    program TEXT NOT NULL,
    rolled INTEGER NOT NULL, -- its samples are in a block of the next tier as well
    samples INTEGER NOT NULL,
    weight INTEGER NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER NOT NULL,
    most_lost INTEGER NOT NULL, -- about the most weight that one branch has lost to `[small calls]`
    bytes INTEGER NOT NULL,
    summary BLOB NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX blocks_by_time ON blocks (tier, slot_start, kind, program, samples, bytes);
CREATE INDEX blocks_to_roll ON blocks (tier, slot_start, kind, program, samples) WHERE NOT rolled;

-- Before `kept_from`, a tier's rolled blocks have been deleted.
CREATE TABLE tiers (
    tier INTEGER PRIMARY KEY,
    kept_from INTEGER NOT NULL
);
