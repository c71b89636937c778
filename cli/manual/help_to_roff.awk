# Turns one part of a --help text into roff. The variable `part` chooses it:
#   names    the commands or actions that it lists, a line each
#   common   the options of every command
#   command  everything else, as a subsection

# A dash that starts or joins the words of an option must stay a minus, so that it can be pasted.
function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    return "\\&" text
}

function print_option(line,    names, placeholder) {
    match(line, /^  (-[a-z], )?--[a-z0-9-]+/)
    names = substr(line, 3, RLENGTH - 2)
    line = substr(line, RLENGTH + 1)
    if (match(line, /^ [A-Z][^ ]*/)) {
        placeholder = " \\fI" escaped(substr(line, 2, RLENGTH - 1)) "\\fR"
        line = substr(line, RLENGTH + 1)
    }
    sub(/^ +/, "", line)
    print ".TP"
    print "\\fB" escaped(names) "\\fR" placeholder
    print escaped(line)
}

# Indented lines are a table or a command, and keep their layout.
function set_verbatim(wanted) {
    if (wanted != verbatim)
        print wanted ? ".PP\n.nf" : ".fi\n.PP"
    verbatim = wanted
}

BEGIN { block = "text"; verbatim = 0 }
/^$/ { block = "text"; next }
/^(Commands|Actions.*):$/ { block = "names"; next }
/^Options:$/ { block = "options"; next }
/^Options of every command:$/ { block = "common"; next }

part == "names" && block == "names" { print $1 }
part == "common" && block == "common" { print_option($0) }
part != "command" || block == "names" || block == "common" { next }

/^Usage: / {
    sub(/^Usage: /, "")
    sub(/ \[OPTIONS\]$/, "")
    print ".SS " escaped($0)
    next
}

block == "options" && /^   / {
    sub(/^ +/, "")
    print escaped($0)
    next
}

block == "options" {
    set_verbatim(0)
    print_option($0)
    next
}

/^Example:$/ {
    set_verbatim(0)
    print ".PP"
    print "Example:"
    block = "example"
    next
}

block == "example" {
    sub(/^ +/, "")
    print "\\fB" escaped($0) "\\fR"
    next
}

{
    set_verbatim($0 ~ /^ /)
    print escaped($0)
    if (++lines == 1) # the summary
        print ".PP"
}
