#!/usr/bin/env bash
# certificates.sh FOLDER: makes the authority ca.pem there, and a file with a certificate and its key
# for each of: good and renewed (localhost), wrong (another name), expired, untrusted and client.
set -euo pipefail
cd "$1"

key() { openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$1.key"; }

authority() {
    key "$1"
    openssl req -x509 -key "$1.key" -subj "/CN=$1" -days 2 -out "$1.pem"
}

# issue NAME AUTHORITY NAMES DAYS
issue() {
    key "$1"
    openssl req -new -key "$1.key" -subj "/CN=$1" -addext "subjectAltName=$3" |
        openssl x509 -req -CA "$2.pem" -CAkey "$2.key" -days "$4" -copy_extensions copy \
            -out "$1.crt" 2>/dev/null
    cat "$1.crt" "$1.key" >"$1.pem"
}

authority ca
authority stranger
issue good ca DNS:localhost,IP:127.0.0.1 2
issue renewed ca DNS:localhost,IP:127.0.0.1 2
issue wrong ca DNS:elsewhere.test 2
issue expired ca DNS:localhost,IP:127.0.0.1 -1
issue untrusted stranger DNS:localhost,IP:127.0.0.1 2
issue client ca DNS:client.test 2
