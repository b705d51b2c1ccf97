# shellcheck shell=sh
# What the shell scripts share. Each calls `usage TEXT "$@"` before it does anything, and `refuse` for a bad argument.

# Answers --help, wherever it is among the script's own arguments.
usage() {
    usage_text="usage: $1"
    shift
    for usage_word; do
        case $usage_word in
        --) break ;;
        -h | --help) echo "$usage_text" && exit 0 ;;
        esac
    done
}

refuse() {
    printf '%s: %s\n%s\n' "$0" "$1" "$usage_text" >&2
    exit 2
}

# For the scripts that take [BUILD [OUTPUT]].
check_build_and_output() {
    [ $# -le 2 ] || refuse "unknown argument $3"
    [ $# -lt 1 ] || [ -f "$1/CMakeCache.txt" ] || refuse "$1 is not a CMake build"
    [ $# -lt 2 ] || [ -d "$2" ] || refuse "$2 is not a folder"
}
