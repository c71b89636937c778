/* The peer of bench/prim.c. It works on the benchmark's own queue and buffers. */
#include "prim_peer.h"

#include <boost/compute/algorithm/inclusive_scan.hpp>
#include <boost/compute/algorithm/reduce.hpp>
#include <boost/compute/algorithm/sort.hpp>
#include <boost/version.hpp>
#include <iostream>

namespace compute = boost::compute;

template <typename Element, typename Algorithm>
static bool run(cl_command_queue given, cl_mem input, cl_mem output, Algorithm algorithm)
{
    try {
        compute::command_queue queue(given);
        compute::buffer source(input);
        compute::buffer target(output);
        algorithm(compute::make_buffer_iterator<Element>(source),
                  compute::make_buffer_iterator<Element>(target), queue);
        return true;
    } catch (const std::exception &error) {
        std::cerr << "Boost.Compute: " << error.what() << '\n';
        return false;
    }
}

const char *peer_name(void)
{
    return "Boost.Compute " BOOST_LIB_VERSION;
}

bool peer_fetch(cl_command_queue, cl_mem, size_t)
{
    return true;
}

bool peer_deliver(cl_command_queue, cl_mem, size_t)
{
    return true;
}

bool peer_reduce(cl_command_queue given, cl_mem input, cl_mem output, size_t count)
{
    return run<float>(given, input, output, [=](auto source, auto target, auto &queue) {
        compute::reduce(source, source + count, target, queue);
    });
}

bool peer_scan(cl_command_queue given, cl_mem input, cl_mem output, size_t count)
{
    return run<float>(given, input, output, [=](auto source, auto target, auto &queue) {
        compute::inclusive_scan(source, source + count, target, queue);
    });
}

bool peer_sort(cl_command_queue given, cl_mem unused, cl_mem keys, size_t count)
{
    return run<cl_uint>(given, unused, keys, [=](auto, auto first, auto &queue) {
        compute::sort(first, first + count, queue);
    });
}

bool peer_radix_sort(cl_command_queue given, cl_mem unused, cl_mem keys, size_t count)
{
    return run<cl_uint>(given, unused, keys, [=](auto, auto first, auto &queue) {
        compute::detail::radix_sort(first, first + count, queue);
    });
}
