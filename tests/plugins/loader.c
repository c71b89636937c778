/* Finding, loading and choosing plugins, and the reasons given when that fails. */
#include "stage.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char EXAMPLE_COPY[] = "plugins/singa-example.so";

/* What singa_list_backends says of the files with one name. */
typedef struct listing {
    const char *name;
    int count;
    int usable;
    singa_backend_info first; /* but for its strings, which follow */
    text path;
    text reason;
    text last_device;
} listing;

static void visit(void *user, const singa_backend_info *info)
{
    listing *found = user;
    if (strcmp(info->name, found->name) != 0)
        return;
    found->usable += info->available;
    if (found->count++ > 0)
        return;
    found->first = *info;
    found->path = format("%s", info->path);
    found->reason = format("%s", info->reason);
    if (info->device_count > 0)
        found->last_device = format("%s", info->devices[info->device_count - 1]);
}

static listing list(const char *name)
{
    listing found = {.name = name};
    CHECK_EQUAL(singa_list_backends(visit, &found), SINGA_OK);
    return found;
}

/* Returns the message. */
static text check_refused(const char *backend, singa_status status, const char *reason)
{
    singa_scope *scope = singa_scope_create(backend);
    text message = format("%s", singa_scope_error(scope));
    CHECK_THAT(singa_scope_status(scope) == status, "\"%s\" gave status %d: %s", backend,
               singa_scope_status(scope), message.text);
    CHECK_CONTAINS(message.text, reason);
    singa_scope_reset(scope);
    CHECK(!singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(1)));
    singa_scope_destroy(scope);
    return message;
}

/* The plugin in "plugins" is refused and listed with the reason, and does the others no harm. */
static void check_unusable(const char *name, const char *reason)
{
    text path = absolute(format("plugins/singa-%s.so", name).text);
    CHECK_CONTAINS(check_refused(name, SINGA_ERROR_BACKEND, reason).text, path.text);
    listing found = list(name);
    CHECK_EQUAL(found.count, 1);
    CHECK_EQUAL(found.usable, 0);
    CHECK_CONTAINS(found.path.text, path.text);
    CHECK_CONTAINS(found.reason.text, reason);
    check_works(NULL, "cpu");
}

/* Copies the example plugin with a name in its tables changed to another of the same length. */
static void add_example_with(const char *name, const char *replacement)
{
    file plugin = read_file(EXAMPLE_PLUGIN);
    size_t length = strlen(name) + 1;
    int replaced = 0;
    for (char *found; (found = memmem(plugin.bytes, plugin.size, name, length)); replaced++)
        memcpy(found, replacement, length);
    CHECK(replaced > 0);
    write_file(EXAMPLE_COPY, plugin.bytes, plugin.size);
    free(plugin.bytes);
}

static void loads_from_the_search_path(void)
{
    copy_file(EXAMPLE_PLUGIN, EXAMPLE_COPY);
    check_works("example", "example");
    listing found = list("example");
    CHECK_EQUAL(found.usable, 1);
    CHECK_EQUAL(found.first.abi_major, SINGA_ABI_MAJOR);
    CHECK_EQUAL(found.first.device_count, 1);
    CHECK_CONTAINS(found.last_device.text, "Example device");
    CHECK_EQUAL(strlen(found.reason.text), 0);
}

static void names_a_missing_dependency(void)
{
    add_example_with("libm.so.6", "libQ.so.6");
    check_unusable("example", "libQ.so.6");
}

/* Lazy binding would load this, and end the process at the first allocation. */
static void names_a_missing_symbol(void)
{
    add_example_with("aligned_alloc", "absent_symbol");
    check_unusable("example", "absent_symbol");
}

static void names_a_missing_entry_point(void)
{
    add_example_with("singa_plugin_entry", "singa_plugin_other");
    check_unusable("example", "singa_plugin_entry");
}

static void refuses_a_file_that_is_not_elf(void)
{
    char prose[4096];
    memset(prose, 'a', sizeof prose);
    write_file(EXAMPLE_COPY, prose, sizeof prose);
    check_unusable("example", "ELF");
}

static void refuses_a_pipe_without_waiting_on_it(void)
{
    CHECK(mkfifo(EXAMPLE_COPY, S_IRWXU) == 0);
    check_refused("example", SINGA_ERROR_BACKEND, EXAMPLE_COPY);
    CHECK_EQUAL(list("example").usable, 0);
}

static size_t end_of_segments(file plugin)
{
    const ElfW(Ehdr) *header = (const void *)plugin.bytes;
    const ElfW(Phdr) *segments = (const void *)(plugin.bytes + header->e_phoff);
    size_t end = 0;
    for (int i = 0; i < header->e_phnum; i++)
        if (segments[i].p_offset + segments[i].p_filesz > end)
            end = segments[i].p_offset + segments[i].p_filesz;
    return end;
}

/* dlopen maps such a file without a word, and the first touch of a lost page raises SIGBUS. */
static void refuses_a_file_cut_at_any_length(void)
{
    file plugin = read_file(EXAMPLE_PLUGIN);
    size_t end = end_of_segments(plugin);
    for (size_t length = 0; length < end; length += 1 + length / 32) {
        setenv("SINGA_PLUGIN_PATH", absolute(format("%zu", length).text).text, true);
        write_file(format("%zu/singa-example.so", length).text, plugin.bytes, length);
        check_refused("example", SINGA_ERROR_BACKEND,
                      length < sizeof(ElfW(Ehdr)) ? "singa-example.so" : "truncated");
    }
    setenv("SINGA_PLUGIN_PATH", absolute("plugins").text, true);
    write_file(EXAMPLE_COPY, plugin.bytes, end - 1);
    check_unusable("example", "truncated");
    free(plugin.bytes);
}

static void refuses_another_major_version(void)
{
    puppet *future = add_puppet("future", EXAMPLE_PLUGIN);
    future->abi_major = 7;
    future->speed = 1000;
    check_unusable("future", format("ABI 7.%d", SINGA_ABI_MINOR).text);
    CHECK_EQUAL(list("future").first.abi_major, 7);
}

static void refuses_a_plugin_under_another_name(void)
{
    copy_file(EXAMPLE_PLUGIN, "plugins/singa-renamed.so");
    check_unusable("renamed", "example");
}

static void gives_the_reason_for_having_no_devices(void)
{
    add_puppet("idle", EXAMPLE_PLUGIN)->device_count = 0;
    check_unusable("idle", "the strings are cut");
    CHECK_EQUAL(list("idle").first.device_count, 0);
}

static void a_link_to_a_loaded_plugin_loads_once(void)
{
    puppet *original = add_puppet("original", EXAMPLE_PLUGIN);
    singa_scope *first = open_scope("original");
    CHECK(mkdir("links", S_IRWXU) == 0);
    CHECK(symlink("../plugins/singa-original.so", "links/singa-original.so") == 0);
    CHECK(symlink("../plugins/singa-original.so", "links/singa-alias.so") == 0);
    text both = format("%s:%s", absolute("links").text, absolute("plugins").text);
    setenv("SINGA_PLUGIN_PATH", both.text, true);

    singa_scope *second = open_scope("original");
    CHECK_VALUES(second, singa_neg(second, VECTOR(first, 1, 2)), -1, -2);
    CHECK_EQUAL(list("original").usable, 1);
    CHECK_EQUAL(original->entries, 1);
    CHECK_EQUAL(original->open_devices, 1);
    singa_scope_destroy(second);
    singa_scope_destroy(first);
}

/* As when a package is upgraded under a running program. */
static void a_plugin_whose_file_is_replaced_loads_once(void)
{
    puppet *original = add_puppet("original", EXAMPLE_PLUGIN);
    singa_scope *first = open_scope("original");
    copy_file("plugins/singa-original.so", "upgrade");
    CHECK(rename("upgrade", "plugins/singa-original.so") == 0);
    singa_scope *second = open_scope("original");
    CHECK_VALUES(second, singa_neg(second, VECTOR(first, 1, 2)), -1, -2);
    CHECK_EQUAL(original->entries, 1);
    singa_scope_destroy(second);
    singa_scope_destroy(first);
}

static void never_loads_from_the_working_directory(void)
{
    static const char *const paths[] = {"", ":", ".", "./", "plugins", "/absent::", "$ORIGIN"};
    copy_file(EXAMPLE_PLUGIN, "singa-example.so");
    copy_file(EXAMPLE_PLUGIN, "singa/singa-example.so");
    copy_file(EXAMPLE_PLUGIN, EXAMPLE_COPY);
    unsetenv("SINGA_PLUGIN_PATH");
    check_refused("example", SINGA_ERROR_BACKEND, "example");
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        setenv("SINGA_PLUGIN_PATH", paths[i], true);
        check_refused("example", SINGA_ERROR_BACKEND, "example");
        check_works(NULL, "cpu");
        CHECK_EQUAL(list("example").count, 0);
    }
    CHECK(!is_loaded("./singa-example.so"));
    CHECK(!is_loaded("singa/singa-example.so"));
    CHECK(!is_loaded(EXAMPLE_COPY));

    setenv("SINGA_PLUGIN_PATH", format(".::%s", absolute("plugins").text).text, true);
    check_works("example", "example");
    CHECK(is_loaded(EXAMPLE_COPY));
    CHECK(!is_loaded("./singa-example.so"));
}

static void the_first_file_of_a_name_wins(void)
{
    add_puppet("cpu", EXAMPLE_PLUGIN);
    singa_scope *scope = open_scope("cpu");
    CHECK_CONTAINS(singa_scope_device(scope), "Puppet");
    CHECK_EQUAL(list("cpu").usable, 1);
    CHECK(!is_loaded(CPU_PLUGIN));
    singa_scope_destroy(scope);
}

static void an_index_chooses_the_device(void)
{
    puppet *pair = add_puppet("pair", EXAMPLE_PLUGIN);
    pair->device_count = 2;
    singa_scope *first = open_scope("pair");
    CHECK_EQUAL(pair->opened_index, 0);
    singa_scope *second = open_scope("pair:1");
    CHECK_EQUAL(pair->opened_index, 1);
    CHECK_CONTAINS(singa_scope_device(second), "Puppet 1");
    CHECK_EQUAL(pair->open_devices, 2);
    CHECK_CONTAINS(list("pair").last_device.text, "Puppet 1");

    CHECK(!singa_neg(second, VECTOR(first, 1)));
    CHECK_FAILS(second, SINGA_ERROR_ARGUMENT, "is on pair:0");
    check_refused("pair:2", SINGA_ERROR_BACKEND, "device 2");
    singa_scope_destroy(second);
    singa_scope_destroy(first);
}

static void ranks_on_a_host_take_turns_at_the_devices(void)
{
    puppet *trio = add_puppet("trio", EXAMPLE_PLUGIN);
    trio->device_count = 3;
    setenv("OMPI_COMM_WORLD_LOCAL_SIZE", "6", true);
    setenv("OMPI_COMM_WORLD_LOCAL_RANK", "5", true);
    singa_scope_destroy(open_scope("trio"));
    CHECK_EQUAL(trio->opened_index, 2);
    singa_scope_destroy(open_scope("trio:0"));
    CHECK_EQUAL(trio->opened_index, 0);
    unsetenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    unsetenv("OMPI_COMM_WORLD_LOCAL_RANK");
}

static void refuses_malformed_names(void)
{
    static const char *const names[] = {
        ":0",      "cpu:",   "cpu:x",  "cpu:-1", "cpu:0x",
        "cpu:0:0", "cpu: 0", "../cpu", "a/../b", "cpu:4294967296",
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        check_refused(names[i], SINGA_ERROR_ARGUMENT, names[i]);
    check_refused(format("%0900d", 0).text, SINGA_ERROR_ARGUMENT, "0000");
}

static void an_unknown_name_gives_the_paths_tried(void)
{
    text both = format("%s:%s", absolute("plugins").text, absolute("absent").text);
    setenv("SINGA_PLUGIN_PATH", both.text, true);
    text message = check_refused("abacus", SINGA_ERROR_BACKEND, "singa-abacus.so");
    CHECK_CONTAINS(message.text, absolute("plugins").text);
    CHECK_CONTAINS(message.text, absolute("absent").text);
    text standard_folder = list("cpu").path;
    *strrchr(standard_folder.text, '/') = '\0';
    CHECK_CONTAINS(message.text, standard_folder.text);
}

static void the_environment_names_the_backend_unless_the_call_does(void)
{
    copy_file(EXAMPLE_PLUGIN, EXAMPLE_COPY);
    setenv("SINGA_BACKEND", "example:0", true);
    check_works(NULL, "example");
    check_works("cpu", "cpu");
    setenv("SINGA_BACKEND", "abacus", true);
    check_refused(NULL, SINGA_ERROR_BACKEND, "abacus");
    setenv("SINGA_BACKEND", "", true);
    check_works(NULL, "cpu");
}

static void a_named_backend_loads_nothing_else(void)
{
    add_puppet("named", EXAMPLE_PLUGIN);
    copy_file(EXAMPLE_PLUGIN, EXAMPLE_COPY);
    check_works("named", "named");
    CHECK(!is_loaded(EXAMPLE_COPY));
    CHECK(!is_loaded(CPU_PLUGIN));
}

static void a_named_backend_loads_its_fallback(void)
{
    puppet *leaning = add_puppet("leaning", CPU_PLUGIN);
    puppet *support = add_puppet("support", CPU_PLUGIN);
    puppet *bystander = add_puppet("bystander", CPU_PLUGIN);
    leaning->fallback = "support";
    check_works("leaning", "leaning");
    CHECK_EQUAL(support->entries, 1);
    CHECK_EQUAL(bystander->entries, 0);
}

static void the_fastest_usable_backend_is_the_default(void)
{
    add_puppet("a", EXAMPLE_PLUGIN)->speed = 500;
    add_puppet("b", EXAMPLE_PLUGIN)->speed = 1000;
    add_puppet("c", EXAMPLE_PLUGIN)->speed = 700;
    write_file("plugins/singa-broken.so", "", 0);
    puppet *tangled = add_puppet("tangled", EXAMPLE_PLUGIN);
    tangled->speed = 2000;
    tangled->fails_to_open = true;
    puppet *unsupported = add_puppet("unsupported", CPU_PLUGIN);
    unsupported->speed = 3000;
    unsupported->fallback = "absent";
    check_works(NULL, "b");
    check_refused("tangled", SINGA_ERROR_BACKEND, "the strings are tangled");
}

static void with_no_usable_backend_the_error_has_the_reasons(void)
{
    /* Empty files hide the built plugins that could be used without cpu. */
    write_file("plugins/singa-cuda.so", "", 0);
    write_file("plugins/singa-opencl.so", "", 0);
    add_puppet("cpu", EXAMPLE_PLUGIN)->device_count = 0;
    check_refused(NULL, SINGA_ERROR_BACKEND, "the strings are cut");
}

static void a_missing_fallback_is_named(void)
{
    add_puppet("leaning", CPU_PLUGIN)->fallback = "absent";
    check_unusable("leaning", "singa-absent.so");
}

static void a_plugin_that_leans_on_a_broken_cpu_says_so(void)
{
    add_puppet("leaning", CPU_PLUGIN)->fallback = "cpu";
    write_file("plugins/singa-cpu.so", "", 0);
    check_refused("leaning", SINGA_ERROR_BACKEND, "singa-cpu.so");
    CHECK_CONTAINS(list("leaning").reason.text, "cpu");
}

static void a_fallback_must_share_host_memory(void)
{
    copy_file(EXAMPLE_PLUGIN, EXAMPLE_COPY);
    add_puppet("leaning", CPU_PLUGIN)->fallback = "example";
    check_unusable("leaning", "host memory");
}

static void fallbacks_may_not_form_a_cycle(void)
{
    add_puppet("hen", CPU_PLUGIN)->fallback = "egg";
    add_puppet("egg", CPU_PLUGIN)->fallback = "hen";
    check_unusable("hen", "egg");
}

int main(void)
{
    RUN_ALONE(loads_from_the_search_path);
    RUN_ALONE(names_a_missing_dependency);
    RUN_ALONE(names_a_missing_symbol);
    RUN_ALONE(names_a_missing_entry_point);
    RUN_ALONE(refuses_a_file_that_is_not_elf);
    RUN_ALONE(refuses_a_pipe_without_waiting_on_it);
    RUN_ALONE(refuses_a_file_cut_at_any_length);
    RUN_ALONE(refuses_another_major_version);
    RUN_ALONE(refuses_a_plugin_under_another_name);
    RUN_ALONE(gives_the_reason_for_having_no_devices);
    RUN_ALONE(a_link_to_a_loaded_plugin_loads_once);
    RUN_ALONE(a_plugin_whose_file_is_replaced_loads_once);
    RUN_ALONE(never_loads_from_the_working_directory);
    RUN_ALONE(the_first_file_of_a_name_wins);
    RUN_ALONE(an_index_chooses_the_device);
    RUN_ALONE(ranks_on_a_host_take_turns_at_the_devices);
    RUN_ALONE(refuses_malformed_names);
    RUN_ALONE(an_unknown_name_gives_the_paths_tried);
    RUN_ALONE(the_environment_names_the_backend_unless_the_call_does);
    RUN_ALONE(a_named_backend_loads_nothing_else);
    RUN_ALONE(a_named_backend_loads_its_fallback);
    RUN_ALONE(the_fastest_usable_backend_is_the_default);
    RUN_ALONE(with_no_usable_backend_the_error_has_the_reasons);
    RUN_ALONE(a_missing_fallback_is_named);
    RUN_ALONE(a_plugin_that_leans_on_a_broken_cpu_says_so);
    RUN_ALONE(a_fallback_must_share_host_memory);
    RUN_ALONE(fallbacks_may_not_form_a_cycle);
    return tap_finish();
}
