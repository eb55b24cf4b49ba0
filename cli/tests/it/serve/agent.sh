# An ACP agent that asks once in each turn. It notes its process id and environment in $NOTES.
echo $$ >>"$NOTES/pids"
env >"$NOTES/env"
send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
while read -r line; do
    id=$(printf '%s\n' "$line" | sed -n 's/.*"id":\([^,}]*\).*/\1/p')
    case $line in
    *'"initialize"'*) send '"id":'"$id"',"result":{"protocolVersion":1}' ;;
    *'"session/new"'*) send '"id":'"$id"',"result":{"sessionId":"s"}' ;;
    *'"session/prompt"'*)
        turn=$id
        call='{"toolCallId":"call-'"$turn"'","title":"ls","kind":"execute","rawInput":{"command":"ls"}}'
        options='[{"optionId":"Go","name":"Yes","kind":"allow_once"},{"optionId":"allow","name":"Always","kind":"allow_always"}]'
        send '"id":"ask","method":"session/request_permission","params":{"sessionId":"s","toolCall":'"$call"',"options":'"$options"'}'
        ;;
    *'"outcome"'*)
        printf '%s\n' "$line" >"$NOTES/answer"
        send '"id":'"$turn"',"result":{"stopReason":"end_turn"}'
        ;;
    esac
done
