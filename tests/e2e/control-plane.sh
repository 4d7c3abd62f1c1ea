# shellcheck shell=bash
# What kube-node and vm-node share: Kubernetes' programs, the control plane and the pods' image. The
# functions that write or start something work in the current directory, which is the node's DIR.

tools=${KUBE_NODE_TOOLS:-$HOME/.cache/kube-node}
control_ip=10.99.0.1 pod_range=10.88.0.0/16 # These exist only in a private network namespace.
patience=$((300 * ${E2E_SLOWDOWN:-1})) pause=$((2 * ${E2E_SLOWDOWN:-1}))e-1 # In seconds; see waiting.py.

fail() {
  echo "${0##*/}: $1" >&2
  exit 1
}

# The release that conda-forge packages also gives etcd, kubectl and helm to the others.
packaged=1.34
release=${KUBERNETES:-$packaged}
[[ $release != 1.37 ]] || release=1.37.2
servers=$tools/kubernetes-$release
[[ $release != "$packaged" ]] || servers=$tools/k8s/bin
[[ $release == "$packaged" || $release =~ ^1\.[0-9]+\.[0-9]+$ ]] ||
  fail "KUBERNETES is '$release'; give $packaged, 1.37, or a release in full, such as 1.36.1"
export PATH=$servers:$tools/k8s/bin:$PATH

# fetch NAME PACKAGE…
fetch() {
  [[ ! -s $tools/$1/conda-meta/history ]] || return 0 # It is written last.
  command -v micromamba >/dev/null ||
    fail "micromamba is needed to fetch ${*:2}; install it on the PATH and run this again"
  micromamba create -y -q -p "$tools/$1" -c conda-forge "${@:2}"
}

# From 1.21 on, Go fetches the toolchain that a module asks for. Debian 12's is older.
need_go() {
  [[ -z $(go env GOTOOLCHAIN 2>/dev/null) ]] || return 0
  fetch go go-nocgo
  export PATH=$tools/go/bin:$PATH
}

install_kubernetes() {
  fetch k8s kubernetes-{node,server,client}="$packaged" etcd kubernetes-helm
  [[ -x $servers/kubelet ]] || build_kubernetes
}

build_kubernetes() (
  echo "Building Kubernetes $release into $servers, once"
  need_go
  work=$(mktemp -d -p "$tools")
  trap 'rm -rf "$work"' EXIT
  cd "$work" || exit
  export GOFLAGS=-mod=mod CGO_ENABLED=1 CC=gcc
  go mod init kubernetes
  module=$(go list -m -f '{{.GoMod}}' "k8s.io/kubernetes@v$release")
  # Kubernetes names its own parts at v0.0.0, so whoever imports it must give their real versions.
  awk -v version="v0.${release#1.}" '$3 ~ /^\.\/staging/ { print "-replace=" $1 "=" $1 "@" version }' "$module" |
    xargs go mod edit "-require=k8s.io/kubernetes@v$release"
  stamp=k8s.io/component-base/version minor=${release#1.}
  go build -trimpath -gcflags=all=-dwarf=false -o bin/ \
    -ldflags="-s -w -X $stamp.gitVersion=v$release -X $stamp.gitMajor=1 -X $stamp.gitMinor=${minor%.*}" \
    k8s.io/kubernetes/cmd/{kube-apiserver,kube-controller-manager,kube-scheduler,kubelet}
  mv -T bin "$servers"
)

# use_directory DIR
use_directory() {
  dir=$(realpath -m "$1")
  export KUBECONFIG=$dir/kubeconfig
}

# await WHAT COMMAND…
await() {
  local deadline=$((SECONDS + patience))
  until ("${@:2}") >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "gave up waiting for $1; see $dir/log"
    sleep "$pause"
  done
}

prepare_directory() {
  ((EUID == 0)) || fail "the node needs root"
  [[ -x $servers/kubelet ]] || fail "there is no kubelet in $servers; run install first"
  [[ ! -e $dir/init ]] || fail "$dir is in use; run down first"
  mkdir -p "$dir"/{log,pid,stopped}
  cd "$dir" || exit
  write_control_plane_files
}

write_control_plane_files() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens.csv
  openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=kube-node -keyout tls.key -out tls.crt \
    -addext "subjectAltName=IP:127.0.0.1,IP:$control_ip,IP:10.96.0.1" 2>/dev/null
  cat >kubeconfig <<END
apiVersion: v1
kind: Config
current-context: node
clusters: [{name: node, cluster: {server: "https://127.0.0.1:6443", certificate-authority: $dir/tls.crt}}]
users: [{name: admin, user: {token: $token}}]
contexts: [{name: node, context: {cluster: node, user: admin}}]
END
  cat >audit.yaml <<END
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, userGroups: ["system:serviceaccounts:default"]}]
END
}

# The settings that both nodes need, and then standard input.
kubelet_settings() {
  cat <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
makeIPTablesUtilChains: false
resolvConf: ""
END
  cat
}

pod_network() {
  jq -n --arg range "$pod_range" '{cniVersion: "0.4.0", name: "pods", plugins: [{type: "bridge",
    bridge: "cni0", isGateway: true, ipam: {type: "host-local", subnet: $range, routes: [{dst: "0.0.0.0/0"}]}}]}'
}

# Writes busybox.tar, which is the image `busybox:local`.
write_image() {
  mkdir -p image/root/{bin,etc}
  echo libz.so.1 >image/root/etc/ld.so.preload # The limiter must keep it; busybox is static.
  cp /bin/busybox image/root/bin/
  for name in $(/bin/busybox --list); do [[ $name == busybox ]] || ln -sf busybox "image/root/bin/$name"; done
  tar -C image/root -cf image/layer.tar .
  jq -n --arg layer "sha256:$(sha256sum <image/layer.tar | cut -d' ' -f1)" \
    --arg arch "$(dpkg --print-architecture)" '{architecture: $arch, os: "linux",
    config: {Env: ["PATH=/bin"], Cmd: ["sleep", "inf"]}, rootfs: {type: "layers", diff_ids: [$layer]}}' \
    >image/config.json
  echo '[{"Config": "config.json", "RepoTags": ["busybox:local"], "Layers": ["layer.tar"]}]' >image/manifest.json
  tar -C image -cf busybox.tar config.json manifest.json layer.tar
}

# supervise COMMAND…: runs it again whenever it ends, unless stopped/COMMAND exists.
supervise() {
  while :; do
    "$@" >>"log/$1.log" 2>&1 &
    echo $! >"pid/$1"
    [[ ! -e stopped/$1 ]] || kill -KILL $! || true # `stop` may have read the pid before this one.
    wait $! || true
    sleep 0.5
    while [[ -e stopped/$1 ]]; do sleep 0.1; done
  done &
}

# Call it in a new network namespace.
start_control_plane() {
  ip link set lo up
  ip address add "$control_ip/32" dev lo
  ip address add 10.96.0.1/32 dev lo # the `kubernetes` Service, so that in-cluster clients work
  iptables -t nat -A PREROUTING -p tcp -d 10.96.0.1 --dport 443 -j DNAT --to "10.96.0.1:6443"
  iptables -t nat -A OUTPUT -p tcp -d 10.96.0.1 --dport 443 -j DNAT --to "10.96.0.1:6443"
  supervise etcd --data-dir=etcd
  supervise kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address="$control_ip" \
    --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens.csv \
    --authorization-mode=RBAC --allow-privileged --service-cluster-ip-range=10.96.0.0/24 \
    --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=tls.key \
    --service-account-signing-key-file=tls.key --kubelet-preferred-address-types=InternalIP \
    --audit-policy-file=audit.yaml --audit-log-path=log/audit.log \
    --shutdown-watch-termination-grace-period=1s
  local client=(--kubeconfig=kubeconfig --leader-elect=false --secure-port=0)
  await kube-apiserver kubectl get --raw /readyz
  supervise kube-controller-manager "${client[@]}" --root-ca-file=tls.crt \
    --service-account-private-key-file=tls.key
  supervise kube-scheduler "${client[@]}"
}
