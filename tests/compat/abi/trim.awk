# Usage: awk -f trim.awk RECORD DESCRIPTION
# Prints the description without the additions that are allowed: new enumerators, and fields at or
# past the recorded size of a struct that may grow. abidiff's own suppressions would hide any other
# change to such a struct as well.

function attribute(key) {
    if (!match($0, " " key "='[^']*'"))
        return ""
    return substr($0, RSTART + length(key) + 3, RLENGTH - length(key) - 4)
}

# A struct that is passed, returned or embedded by value cannot grow, whatever it says.
function forbid_growth_of_values(    id, type) {
    for (id in is_used_by_value) {
        for (type = id; type in stands_for; type = stands_for[type]) {}
        delete may_grow[struct_named[type]]
    }
}

BEGIN {
    # The library makes these, and a program only ever sees one through a pointer.
    split("backend_info cpd_report dataset_info entry nonzeros pool_object port profile_row " \
          "progress scores trainer_report", names)
    for (position in names)
        may_grow["singa_" names[position]] = 1
}

/^<class-decl / { struct = attribute("name") }
/^<data-member / { offset = attribute("layout-offset-in-bits") + 0 }

NR == FNR {
    if (/^<enumerator /)
        is_recorded[attribute("name")] = 1
    if (/^<(typedef-decl|qualified-type-def) /)
        stands_for[attribute("id")] = attribute("type-id")
    if (/^<(var-decl|parameter|return|array-type-def) /)
        is_used_by_value[attribute("type-id")] = 1
    if (/^<class-decl / && attribute("size-in-bits") != "") {
        struct_named[attribute("id")] = struct
        recorded_bits[struct] = attribute("size-in-bits") + 0
    }
    if (/^<var-decl name='size' / && offset == 0 || /^<class-decl name='singa_[a-z_]*_parameters'/)
        may_grow[struct] = 1
    next
}

FNR == 1 { forbid_growth_of_values() }

/^<enumerator / && !(attribute("name") in is_recorded) { next }

/^<class-decl / {
    has_grown = struct in may_grow && struct in recorded_bits &&
                attribute("size-in-bits") + 0 > recorded_bits[struct]
    if (has_grown)
        sub(/size-in-bits='[0-9]*'/, "size-in-bits='" recorded_bits[struct] "'")
}

/^<data-member / { is_addition = has_grown && offset >= recorded_bits[struct] }
!is_addition { print }
/^<\/data-member>/ { is_addition = 0 }
