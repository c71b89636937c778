/* Unicode's composed form, through utf8proc. */
#include "config.h"

#include "span.h"

#include <stdlib.h>

#ifdef HAVE_UTF8PROC
#include <utf8proc.h>
#endif

char *compose_name(singa_scope *scope, text_span name)
{
#ifdef HAVE_UTF8PROC
    utf8proc_uint8_t *composed = NULL;
    utf8proc_ssize_t length =
        utf8proc_map((const utf8proc_uint8_t *)name.text, (utf8proc_ssize_t)name.length, &composed,
                     UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    if (length >= 0)
        return (char *)composed;
#endif
    char *copy = allocate_zeroed(scope, name.length + 1, 1);
    return copy ? memcpy(copy, name.text, name.length) : NULL;
}

const char *accent_hint(text_span name)
{
#ifdef HAVE_UTF8PROC
    (void)name;
    return "";
#else
    return span_is_ascii(name) ? ""
                               : " (to match accents however they are spelt, install "
                                 "libutf8proc-dev and build again)";
#endif
}
