# Sourced by ./run. Each function installs what is missing and says so. System packages come from
# apt; everything else goes into the ignored folder .deps.
deps=$root/.deps
torch_version=2.16.0
oldest_torch_version=2.3.1

say() { echo "run: $*" >&2; }

ensure_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "this is not Debian or Ubuntu; make sure that the equivalents of these are installed: $*"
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
  "${as_root[@]}" apt-get update -qq >&2 &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null && return
  say "could not install them. Type this, or ask who may:"
  echo "  sudo apt-get update && sudo apt-get install ${missing[*]}" >&2
  exit 3
}

# Clang builds Lockstep sooner, but only Debian is known to have its version.
compiler=g++
if grep -qsx ID=debian /etc/os-release; then compiler=clang++-19; fi
compiler=${CXX:-$compiler}

ensure_build_tools() {
  local packages
  mapfile -t packages < <(grep -v '^#' "$root/scripts/packages.txt")
  [[ $compiler != clang++-19 ]] || packages+=(clang-19 lld-19)
  ensure_packages "${packages[@]}" ccache libgmock-dev libgtest-dev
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
  python3 -m venv "$folder" && "$folder/bin/pip" install -q --disable-pip-version-check "$@" && return
  say "could not install them. See why with:"
  echo "  python3 -m venv ${folder@Q} && ${folder@Q}/bin/pip install ${*@Q}" >&2
  exit 3
}

# Only the versions that Lockstep opens count.
has_cuda_library() {
  local libraries toolkit=${CUDA_HOME:-${CUDA_PATH:-/usr/local/cuda}}
  libraries=$(PATH=$PATH:/sbin ldconfig -p)
  [[ $libraries == *"lib$1.so.1"[23]* ]] || compgen -G "$toolkit/lib64/lib$1.so.1[23]*" >/dev/null
}

# CUDA 13 needs a driver of 580 or later.
has_cuda_12_driver() { grep -Eqs 'Module.* 5[2-7][0-9]\.' /proc/driver/nvidia/version; }

install_cuda_wheels() {
  say "no CUDA Toolkit here; installing NVIDIA's wheels into .deps/cuda: $*"
  python3 -m venv "$deps/pip" &&
    "$deps/pip/bin/pip" install -q --disable-pip-version-check --no-deps --target "$deps/cuda" "$@"
}

ensure_cuda() {
  [[ -z ${LOCKSTEP_CUDA_LIBS:-} ]] || return 0
  local wheels=() version="==13.0.*"
  if has_cuda_12_driver; then version="-cu12==12.9.*"; fi
  has_cuda_library nvrtc || wheels+=("nvidia-cuda-nvrtc$version")
  # Only a GPU needs cuBLAS, which is large.
  if [[ -e /dev/nvidiactl ]] && ! has_cuda_library cublas; then wheels+=("nvidia-cublas$version"); fi
  [[ ${#wheels[@]} -eq 0 ]] || install_once "$deps/cuda" "${wheels[*]}" install_cuda_wheels "${wheels[@]}"
}

has_own_torch() {
  [[ -n ${LOCKSTEP_PYTHON:-} ]] ||
    python3 -c 'import importlib.util as u, sys; sys.exit(u.find_spec("torch") is None)'
}

ensure_torch() {
  # Inductor compiles against Python's headers, and the OpInfo database imports the other two.
  ensure_packages python3-dev
  install_once "$deps/torch" "$torch_version" \
    make_venv "$deps/torch" "torch==$torch_version" expecttest numpy
}

ensure_oldest_torch() {
  ensure_packages python3-dev
  install_once "$deps/oldest-torch" "$oldest_torch_version" \
    make_venv "$deps/oldest-torch" "torch==$oldest_torch_version" "numpy<2" setuptools
}

# ensure_in_torch PACKAGE...: beside our own PyTorch.
ensure_in_torch() {
  local python=$deps/torch/bin/python
  "$python" -c 'import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))' \
    "$@" && return
  say "installing into .deps/torch: $*"
  "$python" -m pip install -q --disable-pip-version-check "$@" >&2
}

# python_targets_in WORDS: the lines of the adapters' list that a command line names.
python_targets_in() {
  local name rest
  grep -v '^#' "$root/python/lockstep/adapters/targets.txt" | while read -r name rest; do
    if [[ $1 == *[\ ,=]"${name%%[[:upper:]]*}"* ]]; then echo "$name $rest"; fi
  done
}

# packages_of LINES: what those targets need beside torch.
packages_of() { awk '{ for (i = 3; i <= NF; i++) print $i }' <<<"$1"; }

ensure_dev_tools() {
  install_once "$deps/lint" "$(cksum <"$root/requirements-dev.txt")" \
    make_venv "$deps/lint" -r "$root/requirements-dev.txt"
}
