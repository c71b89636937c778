# shellcheck shell=bash
# A minimal Debian 12 system in a folder, where singa is tried as on a new machine.
#   DEBIAN_ROOT    such a system, to copy; by default debootstrap makes one
#   DEBIAN_MIRROR  for debootstrap; by default the one that this machine's apt uses

# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

root=$tap_scratch/root
dataset=/usr/share/datasets/fashion-mnist
shared_folders=(/dev /sys "$dataset")
variables=(HOME=/root PATH=/usr/sbin:/usr/bin LC_ALL=C.UTF-8 DEBIAN_FRONTEND=noninteractive)

skip_all() {
    echo "1..0 # SKIP $1"
    exit 0
}

[ "$(id -u)" -eq 0 ] || skip_all "making a Debian system in a folder needs root"
[ -d $dataset ] || skip_all "there is no $dataset; install dataset-fashion-mnist"
[ -n "${DEBIAN_ROOT-}" ] || command -v debootstrap >/dev/null || skip_all "install debootstrap"

own_mirror() {
    # shellcheck disable=SC2016 # apt's own syntax
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p | grep .
}

mount_and_enter() {
    local root=$1 folder
    shift
    while [ "$1" != -- ]; do
        folder=$1
        shift
        mkdir -p "$root$folder"
        mount --rbind "$folder" "$root$folder"
    done
    chroot "$root" env --ignore-environment --chdir=/root "${@:2}"
}

# inside [NAME=VALUE...] COMMAND...: runs it in the system's /root. Its mounts and its processes
# end with it.
inside() {
    unshare --mount --pid --fork --kill-child --mount-proc="$root/proc" \
        bash -ec "$(declare -f mount_and_enter); mount_and_enter \"\$@\"" bash \
        "$root" "${shared_folders[@]}" -- "${variables[@]}" "$@"
}

makes_a_minimal_system() {
    if [ -n "${DEBIAN_ROOT-}" ]; then
        cp --archive --one-file-system "$DEBIAN_ROOT" "$root"
    else
        mirror=${DEBIAN_MIRROR:-$(own_mirror)}
        unshare --mount debootstrap --variant=minbase bookworm "$root" "$mirror"
    fi
    # Every package comes from apt once, and is lost with the folder, so syncing only costs time.
    echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsafe-io"
    inside apt-get update
    installed | none '^(gcc|make|python3|libgomp1)$'
}

install_packages() {
    inside apt-get install --yes --quiet "$@"
}

installed() {
    # shellcheck disable=SC2016 # dpkg's own syntax
    inside dpkg-query --show --showformat '${db:Status-Status} ${Package}\n' |
        sed -n 's/^installed //p' | grep .
}

# trains_the_cnn BACKEND COMMAND...: the loss falls well below that of a guess, which is 2.3.
trains_the_cnn() {
    inside "${@:2}" train cnn --data $dataset --backend "$1" --threads 1 --steps 30 --batch 32 \
        --no-eval --json | tee result
    grep -E "\"backend\": *\"$1\"" result
    grep -E '"loss": *(0\.|1\.[0-4])' result
}
