#!/usr/bin/env bash
# Runs TF Serving with the given flags on models.config, and on the canary while there is one.
#
# TF Serving never starts if a model of its first config has no version, and ends if that version
# is broken. While one model's folder is missing, it sees no release of any other. So the canary
# is listed only once the server is up, and only while its folder holds a version.
set -eu

here=$(dirname "$0")
canary=$(sed -n 's/^ *base_path: "\(.*\)"/\1/p' "$here/canary.config")
port=8500
for flag in "$@"; do
  [[ $flag != --port=* ]] || port=${flag#--port=}
done
config=$(mktemp -d)/models.config
cat "$here/models.config" > "$config"

is_up() { (: < "/dev/tcp/127.0.0.1/$port") 2> /dev/null; }
has_canary() { ls "$canary" 2> /dev/null | grep -qxE '[0-9]+'; }

follow_canary() {
  local was_up=false
  while sleep 1 && kill -0 $$ 2> /dev/null; do
    $was_up || is_up || continue
    was_up=true
    if has_canary; then
      sed "/^model_config_list {/r $here/canary.config" "$here/models.config"
    else
      cat "$here/models.config"
    fi > "$config.next" && mv "$config.next" "$config"
  done
  rm -r "$(dirname "$config")"
}

follow_canary &
exec tensorflow_model_server --model_config_file="$config" --model_config_file_poll_wait_seconds=5 "$@"
