#!/bin/bash
# Fetches the tests' Kafka broker from Maven Central, unless it is in the cache already, and prints
# the folder that has its jars. Maven's own settings, such as a mirror, apply.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/libfastpkt-kafka
jars=$cache/$(sha256sum <"$here/jars.sha256" | cut -c -12)

mkdir -p "$cache"
exec 9>"$cache/lock"
flock 9
if [[ ! -d $jars ]]; then
	echo "Fetching Kafka into $cache" >&2
	rm -rf "$cache/work"
	mkdir "$cache/work"
	cd "$cache/work"
	cp "$here/pom.xml" .
	MAVEN_OPTS="-XX:TieredStopAtLevel=1 ${MAVEN_OPTS:-}" mvn --batch-mode --quiet \
		org.apache.maven.plugins:maven-dependency-plugin:2.8:copy-dependencies \
		-DoutputDirectory=jars >&2
	(cd jars && LC_ALL=C sh -c 'sha256sum -- *') | diff "$here/jars.sha256" - >&2
	mv jars "$jars"
	rm -r "$cache/work"
fi
echo "$jars"
