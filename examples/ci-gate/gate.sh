#!/bin/sh
# Fails unless the protocol's claims are supported.    sh gate.sh NEW_FOLDER
# A study is frozen only once, so each build works on a copy. Keep that folder as an artefact.
set -eu
study=${1:?Give a new folder for the study.}
mkdir "$study"
cp "$(dirname "$0")/protocol.toml" "$(dirname "$0")/controller.py" "$study"
robotrial freeze "$study"
robotrial run "$study" --workers 1
robotrial verdict "$study"  # 0 supported, 3 refuted, 4 inconclusive
