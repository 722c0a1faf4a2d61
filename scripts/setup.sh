# Sourced by ./run. Each function installs what is missing and says so. System packages come from
# apt; everything else goes into the ignored folder .deps.
deps=$root/.deps
torch_version=2.14.1

say() { echo "run: $*" >&2; }

ensure_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "this is not Debian; make sure that the equivalents of these are installed: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  [[ ${#missing[@]} -gt 0 ]] || return 0
  say "installing with apt: ${missing[*]}"
  [[ $EUID -eq 0 ]] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

ensure_build_tools() {
  ensure_packages ca-certificates ccache clang-19 cmake g++ git libabsl-dev libcli11-dev \
    libfp16-dev libgmock-dev libgtest-dev libprotobuf-dev libpugixml-dev libxxhash-dev lld-19 \
    ninja-build nlohmann-json3-dev pkg-config protobuf-compiler python3 python3-venv zlib1g-dev
}

# install_once FOLDER VERSION COMMAND...: an interrupted or outdated install starts afresh.
install_once() {
  local folder=$1 version=$2
  shift 2
  [[ $(cat "$folder/.installed" 2>/dev/null) == "$version" ]] && return
  rm -rf "$folder"
  "$@" >&2 || return
  echo "$version" >"$folder/.installed"
}

make_venv() {
  local folder=$1
  shift
  say "installing into ${folder#"$root"/}: $*"
  python3 -m venv "$folder" && "$folder/bin/pip" install -q --disable-pip-version-check "$@"
}

has_cuda_library() {
  local libraries
  libraries=$(PATH=$PATH:/sbin ldconfig -p)
  [[ $libraries == *"lib$1.so"* ]] ||
    compgen -G "${CUDA_HOME:-${CUDA_PATH:-/usr/local/cuda}}/lib64/lib$1.so*" >/dev/null
}

install_cuda_wheels() {
  say "no CUDA Toolkit here; installing NVIDIA's wheels into .deps/cuda: $*"
  python3 -m venv "$deps/pip" &&
    "$deps/pip/bin/pip" install -q --disable-pip-version-check --no-deps --target "$deps/cuda" "$@"
}

ensure_cuda() {
  [[ -z ${LOCKSTEP_CUDA_LIBS:-} ]] || return 0
  local wheels=()
  has_cuda_library nvrtc || wheels+=("nvidia-cuda-nvrtc==13.0.*")
  # Only a GPU needs cuBLAS, which is large.
  if [[ -e /dev/nvidiactl ]] && ! has_cuda_library cublas; then wheels+=("nvidia-cublas==13.0.*"); fi
  [[ ${#wheels[@]} -eq 0 ]] || install_once "$deps/cuda" "${wheels[*]}" install_cuda_wheels "${wheels[@]}"
}

has_own_torch() {
  [[ -n ${LOCKSTEP_PYTHON:-} ]] ||
    python3 -c 'import importlib.util as u, sys; sys.exit(u.find_spec("torch") is None)'
}

install_torch() {
  # conda-forge has a CPU-only build; the one on PyPI brings gigabytes of CUDA libraries.
  if command -v micromamba >/dev/null; then
    say "installing into .deps/torch: pytorch-cpu=$torch_version"
    micromamba create -y -q -p "$deps/torch" -c conda-forge "pytorch-cpu=$torch_version" pip ||
      rm -rf "$deps/torch"
  fi
  if [[ ! -d $deps/torch ]]; then
    # Inductor compiles against Python's headers.
    ensure_packages python3-dev && make_venv "$deps/torch" "torch==$torch_version" || return
  fi
  # PyTorch's OpInfo database, which the tests read, imports these.
  "$deps/torch/bin/python" -m pip install -q --disable-pip-version-check \
    --root-user-action=ignore expecttest numpy
}

ensure_torch() { install_once "$deps/torch" "$torch_version" install_torch; }

ensure_dev_tools() {
  install_once "$deps/lint" "$(cksum <"$root/requirements-dev.txt")" \
    make_venv "$deps/lint" -r "$root/requirements-dev.txt"
}
