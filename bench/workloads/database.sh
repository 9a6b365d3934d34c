#!/bin/sh
# usage: database.sh redis SECONDS | postgres SECONDS FOLDER_OF_PROGRAMS
# Runs a server under its own load generator, on a socket in a scratch folder.
set -eu
seconds=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

redis() {
    # Debian's redis-server is a link to this file, in a package that would start a service.
    ln -s "$(command -v redis-check-rdb)" redis-server
    ./redis-server --port 0 --unixsocket socket --save '' &
    server=$!
    until [ -S socket ]; do kill -0 $server && sleep 0.05; done
    timeout "$seconds" redis-benchmark -s socket -q -l -n 20000 -P 16 -r 10000 || [ $? = 124 ]
    kill $server
    wait $server
}

# It refuses to run as root.
as_user() {
    if [ "$(id -u)" = 0 ]; then setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; else "$@"; fi
}

postgres() {
    chmod 777 .
    as_user "$1/initdb" --no-sync -A trust data
    as_user "$1/pg_ctl" -D data -o "-F -h '' -k $scratch" start
    status=0
    { as_user "$1/pgbench" -h "$scratch" -i postgres &&
        as_user "$1/pgbench" -h "$scratch" -c 2 -T "$seconds" postgres; } || status=$?
    as_user "$1/pg_ctl" -D data stop
    return $status
}

case $1 in
redis) redis ;;
postgres) postgres "$3" ;;
*) exit 2 ;;
esac
