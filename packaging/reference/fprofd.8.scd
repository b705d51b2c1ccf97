fprofd(8)

# NAME

fprofd - sample the stacks of all that runs, and store them

# SYNOPSIS

*fprofd* [_OPTION_]...

# DESCRIPTION

*fprofd* samples every online CPU, names the frames, and keeps them in one
SQLite file for *fprofctl*(1). It usually runs as _fprofd.service_, under the
user *fprof* and with no network. Root and the members of the group *fprof* may
read its database.

It needs Linux 6.1 or later with BTF, or an older kernel with the same features.
*fprofd --check* says what is missing.

# OPTIONS

@REFERENCE@

# SIGNALS

*SIGTERM*, *SIGINT*
	Store the last samples, and exit.

*SIGHUP*
	Read the settings again, as *systemctl reload fprofd* does. A mistake is
	logged with its line, and changes nothing.

# FILES

_/etc/fprof/fprofd.conf_
	Settings, as lines of _name_ = _value_, named like the long options. Its
	comments list them. The command line overrides it.

_/var/lib/fprof/fprof.db_
	The database.

_/var/lib/fprof/fprof.db.sock_
	The socket through which a query asks for the latest samples.

# SEE ALSO

*fprofctl*(1), and the manual in _share/doc/fprof_ under the installation's prefix.
