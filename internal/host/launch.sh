# Starts the agent on the far side of ssh: the machine's own quorate if that is the
# build $1, or else a copy of $2 bytes from standard input. The lines are joined for the
# sake of csh, so each must be able to run on into the next.
build=$1 size=$2 sudo= file=;
[ "$(id -u)" = 0 ] || sudo="sudo -n";
own=$(PATH=$PATH:/usr/local/bin; command -v quorate) &&
[ "$("$own" host-agent --identify 2>/dev/null </dev/null)" = "$build" ] &&
exec $sudo "$own" host-agent;
$sudo true </dev/null || exit;
trap "rm -f \"\$file\"" EXIT;
trap exit HUP INT PIPE TERM;
for dir in "${TMPDIR:-/tmp}" /var/tmp "$HOME"; do
	set -- $(df -Pk "$dir" 2>/dev/null | tail -n 1) 0 0 0 0;
	[ "$4" -gt $((size / 1024 + 1024)) ] 2>/dev/null &&
	file=$(mktemp "$dir/quorate.XXXXXXXX" 2>/dev/null) &&
	echo : >"$file" && chmod 700 "$file" && "$file" 2>/dev/null && break;
	rm -f "$file"; file=;
done;
[ -n "$file" ] || {
	echo "quorate cannot be copied there: ${TMPDIR:-/tmp}, /var/tmp and $HOME are each full, read-only or mounted noexec. Make room, or install this version of quorate there" >&2;
	exit 1;
};
echo; echo "quorate-agent: send $(uname -sm)";
head -c "$size" >"$file" && [ $(wc -c <"$file") -eq "$size" ] || exit;
$sudo "$file" host-agent --copied
