#include "compiled/cuda/device/sim/gemm.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "compiled/cuda/device/sim/numbers.h"

namespace lockstep::cuda::sim {
namespace {

// A batch of column-major matrices, as stored.
struct Matrices {
  const char* name;
  DevicePointer start;
  int rows;
  int columns;
  int leading;
  int64_t stride;
  Region* region = nullptr;
};

class Gemm {
 public:
  Gemm(const GemmArgs& args, GlobalMemory& memory)
      : args_(args),
        memory_(memory),
        type_{args.dtype == DType::kBFloat16 ? Type::kBrainFloat : Type::kFloat,
              static_cast<uint8_t>(8 * ByteWidth(args.dtype))},
        a_{"A", args.a, args.m, args.k, args.lda, args.stride_a},
        b_{"B", args.b, args.k, args.n, args.ldb, args.stride_b},
        c_{"C", args.c, args.m, args.n, args.ldc, args.stride_c} {
    if (args.transpose_a) std::swap(a_.rows, a_.columns);
    if (args.transpose_b) std::swap(b_.rows, b_.columns);
  }

  absl::Status Run() {
    RETURN_IF_ERROR(CheckArguments());
    if (args_.m == 0 || args_.n == 0 || args_.batch_count == 0) return absl::OkStatus();
    RETURN_IF_ERROR(Locate(c_));
    RETURN_IF_ERROR(ClaimOutput());
    if (args_.beta != 0) RETURN_IF_ERROR(CheckInput(c_));
    // With nothing to multiply, A and B need not be valid.
    depth_ = args_.alpha == 0 ? 0 : args_.k;
    for (Matrices* input : {&a_, &b_}) {
      if (depth_ == 0) break;
      RETURN_IF_ERROR(Locate(*input));
      RETURN_IF_ERROR(CheckInput(*input));
    }
    for (int batch = 0; batch < args_.batch_count; ++batch) {
      type_.bits == 64 ? Multiply<double>(batch) : Multiply<float>(batch);
    }
    return absl::OkStatus();
  }

 private:
  absl::Status CheckArguments() const {
    if (!IsFloating(args_.dtype)) return Internal("there is no GEMM of ", DTypeName(args_.dtype));
    if (std::min({args_.m, args_.n, args_.k, args_.batch_count}) < 0) {
      return Internal("m, n, k and the batch count must not be negative");
    }
    for (const Matrices* matrices : {&a_, &b_, &c_}) {
      const int least = std::max(1, matrices->rows);
      if (matrices->leading >= least) continue;
      return Internal("the leading dimension of ", matrices->name, " is ", matrices->leading,
                      ", but must be at least ", least);
    }
    return absl::OkStatus();
  }

  absl::Status Locate(Matrices& matrices) {
    if (matrices.start % type_.bytes() != 0) return Internal(matrices.name, " is misaligned");
    const __int128 span = __int128{matrices.stride} * (args_.batch_count - 1) * type_.bytes();
    const __int128 one =
        (__int128{matrices.leading} * (matrices.columns - 1) + matrices.rows) * type_.bytes();
    const __int128 bytes = std::min<__int128>(one + (span < 0 ? -span : span), INT64_MAX);
    ASSIGN_OR_RETURN(matrices.region,
                     memory_.FindRange(matrices.start + std::min<__int128>(span, 0), bytes,
                                       absl::StrCat("matrix ", matrices.name)));
    return absl::OkStatus();
  }

  uint64_t Offset(const Matrices& matrices, int64_t batch, int64_t row, int64_t column) const {
    return matrices.start - matrices.region->base +
           (batch * matrices.stride + column * matrices.leading + row) * type_.bytes();
  }

  // Whether `holds(offset)` for every element.
  template <typename Predicate>
  bool All(const Matrices& matrices, Predicate holds) const {
    for (int batch = 0; batch < args_.batch_count; ++batch) {
      for (int column = 0; column < matrices.columns; ++column) {
        for (int row = 0; row < matrices.rows; ++row) {
          if (!holds(Offset(matrices, batch, row, column))) return false;
        }
      }
    }
    return true;
  }

  absl::Status ClaimOutput() {
    is_output_.assign(c_.region->bytes.size(), false);
    const bool disjoint = All(c_, [&](uint64_t offset) {
      const bool taken = is_output_[offset];
      is_output_[offset] = true;
      return !taken;
    });
    return disjoint ? absl::OkStatus() : Internal("the matrices of C overlap each other");
  }

  absl::Status CheckInput(const Matrices& matrices) const {
    if (&matrices != &c_ && matrices.region == c_.region &&
        !All(matrices, [&](uint64_t offset) { return !is_output_[offset]; })) {
      return Internal("C overlaps ", matrices.name);
    }
    const bool initialized = All(matrices, [&](uint64_t offset) {
      return std::memchr(&matrices.region->initialized[offset], 0, type_.bytes()) == nullptr;
    });
    return initialized ? absl::OkStatus() : Internal("uninitialised read of ", matrices.name);
  }

  double Element(const Matrices& matrices, int batch, int row, int column) const {
    uint64_t bits = 0;
    std::memcpy(&bits, &matrices.region->bytes[Offset(matrices, batch, row, column)],
                type_.bytes());
    return FloatValue(bits, type_);
  }

  // `count` vectors of depth_ elements, each contiguous.
  template <typename Real>
  std::vector<Real> Vectors(const Matrices& matrices, int batch, int count, bool columns) const {
    std::vector<Real> values;
    values.reserve(static_cast<size_t>(count) * depth_);
    for (int i = 0; i < count; ++i) {
      for (int p = 0; p < depth_; ++p) {
        values.push_back(Element(matrices, batch, columns ? p : i, columns ? i : p));
      }
    }
    return values;
  }

  template <typename Real>
  void Multiply(int batch) {
    const std::vector<Real> a = Vectors<Real>(a_, batch, args_.m, args_.transpose_a);
    const std::vector<Real> b = Vectors<Real>(b_, batch, args_.n, !args_.transpose_b);
    for (size_t column = 0; column < args_.n; ++column) {
      for (size_t row = 0; row < args_.m; ++row) {
        Real sum = 0;
        for (int p = 0; p < depth_; ++p) {
          sum = std::fma(a[row * depth_ + p], b[column * depth_ + p], sum);
        }
        sum *= static_cast<Real>(args_.alpha);
        if (args_.beta != 0) {
          sum += static_cast<Real>(args_.beta) * static_cast<Real>(Element(c_, batch, row, column));
        }
        const uint64_t bits = FloatBits(sum, type_);
        const uint64_t offset = Offset(c_, batch, row, column);
        std::memcpy(&c_.region->bytes[offset], &bits, type_.bytes());
        std::memset(&c_.region->initialized[offset], 0xFF, type_.bytes());
      }
    }
  }

  const GemmArgs& args_;
  GlobalMemory& memory_;
  const Type type_;
  Matrices a_, b_, c_;
  int depth_ = 0;
  std::vector<bool> is_output_;  // By the byte offset of an element of C's buffer.
};

}  // namespace

absl::Status RunGemm(const GemmArgs& args, GlobalMemory& memory) {
  return WithContext(Gemm(args, memory).Run(), "invalid cuBLAS call");
}

}  // namespace lockstep::cuda::sim
