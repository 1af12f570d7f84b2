#!/usr/bin/env bash
# Writes the files of this folder, in the formats that Go cannot make. No key is kept.
set -euo pipefail
cd "$(dirname "$0")"
keys=$(mktemp -d)
trap 'rm -r "$keys"' EXIT

ca() {
  openssl req -x509 -newkey ec -pkeyopt "ec_paramgen_curve:${curve:-P-256}" -nodes -days 36500 \
    -subj "/CN=$1" -keyout "$keys/$1" -out "$1.pem" "${@:2}" 2>/dev/null
}
ca first
ca second
ca negative -set_serial -5
curve=brainpoolP256r1 ca brainpool

openssl crl2pkcs7 -nocrl -certfile first.pem -certfile second.pem -outform DER -out both.p7b
# Streaming gives BER with indefinite lengths.
echo | openssl cms -sign -nodetach -stream -signer first.pem -inkey "$keys/first" -certfile second.pem -outform DER -out both-ber.p7b

trusted() { openssl x509 -in second.pem -trustout -out "second-$1.pem" "${@:2}"; }
trusted plain
trusted servers -addtrust serverAuth -addreject emailProtection -setalias 'A name'
trusted anything -addtrust anyExtendedKeyUsage
trusted mail -addtrust emailProtection
trusted rejected -addreject serverAuth
