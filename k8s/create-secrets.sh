#!/bin/sh
# Creates the namespace and the Secrets that the manifests expect, but for the database's:
# a first API key, the peers' token, the server's key, and a certificate from a new private authority.
#
#   k8s/create-secrets.sh [NAME ...]     NAME: a host name by which clients reach the gateway
#
# NAMESPACE is `backstory` unless it is set. No Secret is ever replaced. To renew the certificate,
# delete backstory-tls and run this again.
set -eu
umask 077
namespace=${NAMESPACE:-backstory}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

create() {
    name=$1
    shift
    kubectl --namespace "$namespace" get secret "$name" >/dev/null 2>&1 ||
        kubectl --namespace "$namespace" create secret generic "$name" "$@"
}

kubectl get namespace "$namespace" >/dev/null 2>&1 ||
    sed "s/name: backstory/name: $namespace/" "$(dirname "$0")/base/namespace.yaml" |
    kubectl apply --filename -

names=DNS:backstory-gateway,DNS:backstory-memory,DNS:backstory-inference
for name in "backstory-gateway.$namespace.svc" localhost "$@"; do names="$names,DNS:$name"; done
openssl ecparam -name prime256v1 -genkey -noout -out "$work/ca.key"
openssl ecparam -name prime256v1 -genkey -noout -out "$work/tls.key"
openssl req -x509 -new -key "$work/ca.key" -days 825 -subj "/CN=Backstory authority" \
    -addext keyUsage=critical,keyCertSign -out "$work/ca.crt"
printf '%s\n' "subjectAltName=$names" extendedKeyUsage=serverAuth authorityKeyIdentifier=keyid \
    >"$work/extensions"
openssl req -new -key "$work/tls.key" -subj /CN=Backstory |
    openssl x509 -req -CA "$work/ca.crt" -CAkey "$work/ca.key" -set_serial 1 -days 825 \
        -extfile "$work/extensions" -out "$work/tls.crt"
create backstory-tls --type kubernetes.io/tls \
    --from-file "$work/tls.crt" --from-file "$work/tls.key" --from-file "$work/ca.crt"

printf %s "$(openssl rand -hex 32)" >"$work/token"
create backstory-peers --from-file "$work/token"

printf %s "$(openssl rand -hex 32)" >"$work/key"
create backstory-server-key --from-file "$work/key"

echo "default:$(openssl rand -hex 32)" >"$work/api-keys"
create backstory-credentials --from-file "$work/api-keys"
