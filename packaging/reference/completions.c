#include "packaging/reference/reference.h"

/* Within double quotes. */
#define FISH_SPECIAL "\\\"$"
#define ZSH_SPECIAL "\\\"$`[]"

#define TIME_WORDS "today yesterday boot start stop deploy crash oom mark"

/* What each shell offers for a value, by its placeholder. */
static const struct value_kind {
    const char *placeholder, *bash, *zsh, *fish;
} value_kinds[] = {
    {"FILE", "compopt -o default", "_files", "-F"},
    {"DIR", "compopt -o dirnames", "_files -/", "-a '(__fish_complete_directories)'"},
    {"PID", "words=$(cd /proc && echo [0-9]*)", "_pids", "-a '(__fish_complete_pids)'"},
    {"USER", "words=$(compgen -u)", "_users", "-a '(__fish_complete_users)'"},
    {"TIME", "words='" TIME_WORDS "'", "(" TIME_WORDS ")", "-a '" TIME_WORDS "'"},
    {NULL, ":", " ", ""},
};

static const struct value_kind *kind_of(const struct command_option *option)
{
    const struct value_kind *kind = value_kinds;
    while (kind->placeholder && strcmp(kind->placeholder, option->value) != 0)
        kind++;
    return kind;
}

/* The key whose stored values an option takes: "" for --label, which takes any; NULL if it takes none. */
static const char *stored_key_of(const struct command_option *option)
{
    if (option->set == OWN || !strcmp(option->name, "user"))
        return NULL;
    if (!strcmp(option->name, "label") || !strcmp(option->name, "comm"))
        return strcmp(option->name, "comm") ? "" : "program";
    for (const struct label_key *key = label_keys; key->name; key++)
        if (!strcmp(key->name, option->name))
            return key->name;
    return NULL;
}

/* These functions offer what the database has. The names come from profiled programs, so no shell may expand them. */
#define BASH_STORED                                                                                                    \
    "_fprofctl_stored() {\n"                                                                                           \
    "    local i name value inputs=() suffix=\n"                                                                       \
    "    for ((i = 2; i < COMP_CWORD - 1; i++)); do\n"                                                                 \
    "        [[ ${COMP_WORDS[i]} =~ ^(-i|--input|--kind)$ ]] || continue\n"                                            \
    "        value=${COMP_WORDS[i + 1]}\n"                                                                             \
    "        [[ $value == = ]] && value=${COMP_WORDS[i + 2]}\n"                                                        \
    "        value=${value//[\\\"\\'\\\\]/}\n"                                                                         \
    "        inputs+=(\"${COMP_WORDS[i]}\" \"${value/#\\~/$HOME}\")\n"                                                 \
    "    done\n"                                                                                                       \
    "    (($#)) || { suffix==; compopt -o nospace 2>/dev/null; }\n"                                                    \
    "    COMPREPLY=()\n"                                                                                               \
    "    while IFS= read -r name; do\n"                                                                                \
    "        printf -v name %q \"$name\"\n"                                                                            \
    "        [[ $name == \"${word#=}\"* ]] && COMPREPLY+=(\"$name$suffix\")\n"                                         \
    "    done < <(command fprofctl labels --names \"${inputs[@]}\" -- \"$@\" 2>/dev/null </dev/null)\n"                \
    "}\n"
#define ZSH_STORED                                                                                                     \
    "_fprofctl_stored() {\n"                                                                                           \
    "    local -a inputs suffix\n"                                                                                     \
    "    local at=${words[(I)(-i|--input)]}\n"                                                                         \
    "    ((at)) && inputs=(-i \"${${(Q)words[at + 1]}/#\\~/$HOME}\")\n"                                                \
    "    at=${words[(I)--kind]}\n"                                                                                     \
    "    ((at)) && inputs+=(--kind \"$words[at + 1]\")\n"                                                              \
    "    (($# == 0)) && compset -P '*=' && set -- \"${${${IPREFIX%=}##*=}%!}\"\n"                                      \
    "    (($#)) || suffix=(-S =)\n"                                                                                    \
    "    compadd $suffix -- ${(f)\"$(command fprofctl labels --names $inputs -- \"$@\" 2>/dev/null </dev/null)\"}\n"   \
    "}\n"
#define FISH_STORED                                                                                                    \
    "function __fprofctl_stored\n"                                                                                     \
    "    set -l words (commandline -opc)\n"                                                                            \
    "    set -l inputs\n"                                                                                              \
    "    set -l at (contains -i -- -i $words; or contains -i -- --input $words)\n"                                     \
    "    and set inputs -i (string replace -r '^~' $HOME -- $words[(math $at + 1)])\n"                                 \
    "    set at (contains -i -- --kind $words); and set -a inputs --kind $words[(math $at + 1)]\n"                     \
    "    set -l typed (commandline -ct | string replace -r '^--label=' '' | string match -r '^(.*?)!?=')\n"            \
    "    set -l names (command fprofctl labels --names $inputs -- $argv $typed[2] 2>/dev/null </dev/null)\n"           \
    "    set -q argv[1]; or set -q typed[1]; or set names $names=\n"                                                   \
    "    string join \\n -- \"$typed[1]\"$names\n"                                                                     \
    "end\n"

static bool takes_files(const struct command *command)
{
    return command->arguments && (strstr(command->arguments, "FILE") || strstr(command->arguments, "COMMAND"));
}

static void print_choices(const struct command_option *option, const char *before, const char *after)
{
    for (size_t i = 0; choice_name(option->choices, i); i++)
        printf("%s%s", i ? " " : before, choice_name(option->choices, i));
    printf("%s", after);
}

static void print_bash_command(const struct command *command)
{
    printf("    %s)\n        case $previous in\n", command->name);
    scoped(vector) struct option_list options = command_options(command);
    vector_each (option, &options) {
        if (!option->value)
            continue;
        printf(option->letter ? "        --%s | -%c) " : "        --%s) ", option->name, option->letter);
        if (choices_exist(option->choices))
            print_choices(option, "words='", "' ;;\n");
        else if (stored_key_of(option))
            printf("_fprofctl_stored %s; return ;;\n", stored_key_of(option));
        else
            printf("%s ;;\n", kind_of(option)->bash);
    }
    printf("        *) %swords='", takes_files(command) ? "[[ $word != -* ]] && compopt -o default || " : "");
    vector_each (option, &options)
        printf(" --%s", option->name);
    puts("' ;;\n        esac ;;");
}

void print_bash(void)
{
    puts(BASH_STORED
         "_fprofctl() {\n"
         "    local word=$2 previous=$3 words= command=${COMP_WORDS[1]}\n"
         "    local sign=$COMP_CWORD\n"
         "    [[ $previous == = ]] && ((sign--))\n"
         "    if ((sign > 2)) && [[ ${COMP_WORDS[sign]} == = && ${COMP_WORDS[sign - 2]} == --label ]]; then\n"
         "        _fprofctl_stored \"${COMP_WORDS[sign - 1]%!}\"\n"
         "        return\n"
         "    fi\n"
         "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
         "    ((COMP_CWORD == 1)) && command=help\n"
         "    case $command in");
    each_command (command)
        print_bash_command(command);
    printf("    help) words='help");
    each_command (command)
        printf(" %s", command->name);
    puts("' ;;\n"
         "    esac\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
         "}\n"
         "complete -F _fprofctl fprofctl");
}

static void print_zsh_option(const struct command_option *option)
{
    const char *equals = option->value ? "=" : "";
    if (option->letter)
        printf(" \\\n        '*'{-%c,--%s%s}\"[", option->letter, option->name, equals);
    else
        printf(" \\\n        \"*--%s%s[", option->name, equals);
    print_option_help(option, ZSH_SPECIAL);
    if (choices_exist(option->choices))
        print_choices(option, "]:value:(", ")\"");
    else if (stored_key_of(option))
        printf("]:value:{_fprofctl_stored %s}\"", stored_key_of(option));
    else if (option->value)
        printf("]:value:%s\"", kind_of(option)->zsh);
    else
        printf("]\"");
}

void print_zsh(void)
{
    puts("#compdef fprofctl\n" ZSH_STORED "local -a verbs=(\n    'help:Explain a command'");
    each_command (command) {
        printf("    \"%s:", command->name);
        print_escaped(command->summary, ZSH_SPECIAL);
        puts("\"");
    }
    puts(")\n"
         "if ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
         "    _describe command verbs\n"
         "    return\n"
         "fi\n"
         "shift words\n"
         "((CURRENT--))\n"
         "case $words[1] in");
    each_command (command) {
        printf("%s)\n    _arguments -S", command->name);
        scoped(vector) struct option_list options = command_options(command);
        vector_each (option, &options)
            print_zsh_option(option);
        puts(takes_files(command) ? " '*:file:_files' ;;" : " ;;");
    }
    puts("esac");
}

static void print_fish_option(const struct command *command, const struct command_option *option)
{
    printf("complete -c fprofctl -n '__fish_seen_subcommand_from %s' -l %s", command->name, option->name);
    if (option->letter)
        printf(" -s %c", option->letter);
    if (choices_exist(option->choices))
        print_choices(option, " -x -a '", "'");
    else if (stored_key_of(option))
        printf(" -x -a '(__fprofctl_stored %s)'", stored_key_of(option));
    else if (option->value)
        printf(" -x %s", kind_of(option)->fish);
    printf(" -d \"");
    print_option_help(option, FISH_SPECIAL);
    puts("\"");
}

void print_fish(void)
{
    puts(FISH_STORED
         "complete -c fprofctl -f\ncomplete -c fprofctl -n __fish_use_subcommand -a help -d 'Explain a command'");
    each_command (command) {
        printf("complete -c fprofctl -n '__fish_use_subcommand; or __fish_seen_subcommand_from help' -a %s -d \"",
               command->name);
        print_escaped(command->summary, FISH_SPECIAL);
        puts("\"");
        if (takes_files(command))
            printf("complete -c fprofctl -n '__fish_seen_subcommand_from %s' -F\n", command->name);
        scoped(vector) struct option_list options = command_options(command);
        vector_each (option, &options)
            print_fish_option(command, option);
    }
}
