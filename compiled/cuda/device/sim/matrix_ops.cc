// Tensor cores: `mma`, `wgmma`, and the loads and stores of their fragments.
//
// A warp's lanes hold a matrix in groups of four. Lane 4g+t has row g (and g+8) of A and of the
// result, and column g of B; t says which of their elements. Products are summed in fp64 and
// rounded once, where hardware keeps fewer bits.

#include <algorithm>

#include "compiled/cuda/device/sim/access.h"
#include "compiled/cuda/device/sim/decoder.h"

namespace lockstep::cuda::sim {
namespace {

constexpr int kMaxDepth = 32;
constexpr int kTileRows = 16;  // Of the result, in one warp.
constexpr int kTileColumns = 8;

// A row of A or a column of B.
using Line = std::array<double, kMaxDepth>;

bool HasWholeWarp(Warp& warp, LaneMask lanes) {
  if (lanes == ~LaneMask{0}) return true;
  warp.Fail(std::countr_zero(lanes), "warp divergence: a matrix instruction needs every lane");
  return false;
}

int PerRegister(Type type) { return std::max(1, 32 / type.bits); }

double Number(uint64_t bits, Type type) {
  if (type.is_float()) return FloatValue(bits, type);
  return static_cast<double>(static_cast<int64_t>(Extend(bits, type)));
}

// Fills 8 lines for each of `blocks`, over which the registers alternate.
void Gather(const Warp& warp, std::span<const RowId> registers, Type type, int blocks,
            Line* lines) {
  const int count = PerRegister(type);
  for (int r = 0; r < registers.size(); ++r) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      Line& line = lines[r % blocks * 8 + lane / 4];
      for (int i = 0; i < count; ++i) {
        line[(r / blocks * 4 + lane % 4) * count + i] =
            Number(warp.rows[registers[r]][lane] >> (i * type.bits), type);
      }
    }
  }
}

// One tile of d = a * b + c.
struct Tile {
  std::array<Line, kTileRows> a;
  std::array<Line, kTileColumns> b;
  int depth;

  // `c` is empty for zero.
  void Accumulate(Warp& warp, std::span<const RowId> d, std::span<const RowId> c, Type type,
                  bool saturates) const {
    const int count = PerRegister(type);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      std::array<uint64_t, 4> results = {};
      for (int i = 0; i < d.size() * count; ++i) {
        const int shift = i % count * type.bits;
        const Line& row = a[lane / 4 + i / 2 * 8];
        const Line& column = b[lane % 4 * 2 + i % 2];
        double sum = c.empty() ? 0 : Number(warp.rows[c[i / count]][lane] >> shift, type);
        for (int k = 0; k < depth; ++k) {
          sum = type.bits == 64 ? std::fma(row[k], column[k], sum) : sum + row[k] * column[k];
        }
        if (saturates) sum = std::clamp<double>(sum, INT32_MIN, INT32_MAX);
        results[i / count] |= (type.is_float() ? FloatBits(sum, type) : static_cast<int64_t>(sum))
                              << shift;
      }
      for (size_t r = 0; r < d.size(); ++r) warp.rows[d[r]][lane] = results[r];
    }
  }
};

// What the two products have in common. The mode's type is the result's, and its source is A's.
struct Product {
  explicit Product(const Instruction& instruction)
      : result(instruction.mode.type),
        a(instruction.mode.source),
        b{static_cast<Type::Kind>(instruction.mode.variant), a.bits},
        rows(instruction.immediate & 0xFF),
        depth(instruction.immediate >> 8 & 0xFF),
        columns(instruction.immediate >> 16) {}

  int ResultRegisters() const { return rows * kTileColumns / kWarpSize / PerRegister(result); }
  int ARegisters() const { return rows * depth / kWarpSize / PerRegister(a); }
  int BRegisters() const { return depth * kTileColumns / kWarpSize / PerRegister(b); }

  Type result, a, b;
  int rows, depth, columns;  // Of one warp.
};

// Takes the shape and the three types, and stores them for Product.
Product TakeProduct(Decoder& decoder, int warps) {
  decoder.TakeAll({"sync", "aligned"});
  const auto [m, n, k] = decoder.TakeShape();
  const Type result = decoder.TakeType();
  const Type a = decoder.TakeAnyType();
  const Type b = decoder.TakeAnyType();
  Instruction& instruction = decoder.instruction();
  const int rows = m / warps;
  const bool known = (m == kTileRows * warps || (m == 8 && warps == 1)) && n > 0 && n <= 256 &&
                     n % kTileColumns == 0 && a.bits >= 8 && a.bits == b.bits && a.packed == 1 &&
                     b.packed == 1 && result.bits >= 16 && result.is_float() == a.is_float() &&
                     a.is_float() == b.is_float() &&
                     (a.is_float() || (a.bits == 8 && result.bits == 32)) && k > 0 &&
                     k <= kMaxDepth && k % (4 * PerRegister(a)) == 0;
  if (known) {
    instruction.mode = {.type = result, .source = a, .variant = b.kind};
    instruction.mode.saturate = !a.is_float() && decoder.Take("satfinite");
    instruction.immediate = rows | k << 8 | n << 16;
  } else {
    decoder.Reject("this shape and these types are not modelled");
    instruction.mode = {};
  }
  return Product(instruction);
}

void BindFragments(Decoder& decoder, size_t operand, int count, bool is_written) {
  for (const Term& term : decoder.Vector(operand, count)) {
    const RowId row =
        is_written ? decoder.Destination(term) : decoder.Source(term, {Type::kBits, 32});
    decoder.instruction().fragments.push_back(row);
  }
}

// The fragments are those of d, a, b and c.
void MultiplyInWarp(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  if (!HasWholeWarp(warp, lanes)) return;
  const Product product(instruction);
  const std::span<const RowId> all = instruction.fragments;
  const int results = product.ResultRegisters();
  Tile tile{.depth = product.depth};
  Gather(warp, all.subspan(results, product.ARegisters()), product.a, product.rows / 8,
         tile.a.data());
  Gather(warp, all.subspan(results + product.ARegisters(), product.BRegisters()), product.b, 1,
         tile.b.data());
  tile.Accumulate(warp, all.first(results), all.last(results), product.result,
                  instruction.mode.saturate);
}

void DecodeWarpProduct(Decoder& decoder) {
  if (!decoder.Take("row") || !decoder.Take("col")) decoder.Reject("it needs .row.col");
  const Product product = TakeProduct(decoder, 1);
  const Mode mode = decoder.mode();
  if (decoder.TakeType().bits != product.result.bits || product.columns != kTileColumns) {
    decoder.Reject("this shape and these types are not modelled");
  }
  decoder.mode() = mode;
  decoder.ExpectOperands(4);
  BindFragments(decoder, 0, product.ResultRegisters(), true);
  BindFragments(decoder, 1, product.ARegisters(), false);
  BindFragments(decoder, 2, product.BRegisters(), false);
  BindFragments(decoder, 3, product.ResultRegisters(), false);
  decoder.instruction().run = MultiplyInWarp;
}

// An operand of `wgmma` in the dynamic shared memory, by its matrix descriptor.
class SharedMatrix {
 public:
  SharedMatrix(uint64_t descriptor, Type type, bool transposed)
      : start_(Field(descriptor, 0)),
        leading_(Field(descriptor, 16)),
        stride_(Field(descriptor, 32)),
        width_(std::array{16, 128, 64, 32}[descriptor >> 62]),
        type_(type),
        transposed_(transposed) {}

  void Read(Access& access, int first, int depth, std::span<Line> lines) const {
    for (int i = 0; i < lines.size(); ++i) {
      for (int k = 0; k < depth; ++k) {
        const uint64_t address = AddressOf(first + i, k);
        const uint32_t bits = type_.bits == 8    ? access.Read<uint8_t>(0, address)
                              : type_.bits == 16 ? access.Read<uint16_t>(0, address)
                                                 : access.Read<uint32_t>(0, address);
        lines[i][k] = Number(bits, type_);
      }
    }
  }

 private:
  static uint64_t Field(uint64_t descriptor, int bit) { return (descriptor >> bit & 0x3FFF) << 4; }

  // Memory is cut into blocks of 8 runs, each `width_` bytes long, which the swizzle permutes.
  uint64_t AddressOf(int line, int k) const {
    const int run = transposed_ ? k : line;
    const int byte = (transposed_ ? line : k) * type_.bytes();
    const bool swapped = transposed_ && width_ == 16;
    const uint64_t offset = start_ + run / 8 * (swapped ? leading_ : stride_) + run % 8 * width_ +
                            byte / width_ * (swapped ? stride_ : leading_) + byte % width_;
    return kSharedBase + SlotMiddle(0, kSharedSlotBits) + (offset ^ (offset >> 3 & (width_ - 16)));
  }

  uint64_t start_, leading_, stride_;
  int width_;
  Type type_;
  bool transposed_;
};

// Each of the four warps computes its own rows, at once. `in` holds the descriptors of A and B,
// whether to add d, and whether A and B are transposed. The fragments are those of d, then of A
// unless it is in memory.
void MultiplyInWarpGroup(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  if (!HasWholeWarp(warp, lanes)) return;
  const Product product(instruction);
  const auto operand = [&](int index) { return warp.rows[instruction.in[index]][0]; };
  const std::span<const RowId> all = instruction.fragments;
  const int per_tile = product.ResultRegisters();
  const int tiles = product.columns / kTileColumns;
  Access access(warp, instruction, false);
  Tile tile{.depth = product.depth};
  if (const std::span<const RowId> a = all.subspan(per_tile * tiles); !a.empty()) {
    Gather(warp, a, product.a, 2, tile.a.data());
  } else {
    SharedMatrix(operand(0), product.a, operand(3) != 0)
        .Read(access, warp.index % 4 * kTileRows, product.depth, tile.a);
  }
  const SharedMatrix b(operand(1), product.b, operand(4) != 0);
  for (int i = 0; i < tiles; ++i) {
    b.Read(access, i * kTileColumns, product.depth, tile.b);
    const std::span<const RowId> d = all.subspan(i * per_tile, per_tile);
    tile.Accumulate(warp, d, d.first(operand(2) & 1 ? per_tile : 0), product.result,
                    instruction.mode.saturate);
  }
}

void DecodeWarpGroupProduct(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  if (!decoder.Take("mma_async")) {
    decoder.TakeOneOf({"fence", "commit_group", "wait_group"});
    decoder.TakeAll({"sync", "aligned"});
    instruction.run = Nothing;
    return;
  }
  const Product product = TakeProduct(decoder, 4);
  const std::vector<Operand>& operands = decoder.statement().operands;
  if (product.a.bits == 64) return decoder.Reject("it takes no .f64");
  const bool a_in_memory = operands.size() > 1 && operands[1].form == Operand::kPlain;
  const int scales = product.a.is_float() ? 2 : 0;
  const int transposes = product.a.bits == 16 ? 1 + a_in_memory : 0;
  decoder.ExpectOperands(4 + scales + transposes);
  BindFragments(decoder, 0, product.ResultRegisters() * product.columns / kTileColumns, true);
  if (a_in_memory) {
    instruction.in[0] = decoder.Source(1, Type());
  } else {
    BindFragments(decoder, 1, product.ARegisters(), false);
  }
  instruction.in[1] = decoder.Source(2, Type());
  instruction.in[2] = decoder.Source(3, Type());
  for (int i = 0; i < scales; ++i) {
    if (decoder.Source(4 + i, Type()) != decoder.symbols().Literal(1)) {
      decoder.Reject("negated operands are not modelled");
    }
  }
  for (int i = 0; i < transposes; ++i) {
    instruction.in[5 - transposes + i] = decoder.Source(4 + scales + i, Type());
  }
  instruction.run = MultiplyInWarpGroup;
}

// Lane 8m+r gives the address of row r of matrix m, which is 8 elements of 16 bits. The variant
// says whether it is transposed.
template <bool kStore>
void TransferMatrices(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  if (!HasWholeWarp(warp, lanes)) return;
  Access access(warp, instruction, false);
  std::array<uint64_t, kWarpSize> starts = {};
  for (int lane = 0; lane < 8 * instruction.fragments.size(); ++lane) {
    starts[lane] = access.Address(lane);
  }
  for (int matrix = 0; matrix < instruction.fragments.size(); ++matrix) {
    Row& fragment = warp.rows[kStore ? instruction.fragments[matrix] : instruction.out[matrix]];
    for (int lane = 0; lane < kWarpSize; ++lane) {
      if (!kStore) fragment[lane] = 0;
      for (int half : {0, 1}) {
        std::array<uint64_t, 2> place = {lane / 4U, lane % 4U * 2 + half};
        if (instruction.mode.variant != 0) std::swap(place[0], place[1]);
        const uint64_t address = starts[place[0] + 8 * static_cast<size_t>(matrix)] + 2 * place[1];
        if (kStore) {
          access.Write<uint16_t>(lane, address, fragment[lane] >> (16 * half));
        } else {
          fragment[lane] |= uint64_t{access.Read<uint16_t>(lane, address)} << (16 * half);
        }
      }
    }
  }
}

template <bool kStore>
void DecodeTransfer(Decoder& decoder) {
  decoder.TakeAll({"sync", "aligned"});
  decoder.TakeSpace();
  const int doublings = decoder.TakeOneOf({"x1", "x2", "x4"});
  if (!decoder.Take("m8n8") || decoder.TakeType().bits != 16 || doublings < 0) {
    return decoder.Reject("it needs .m8n8, .b16 and a count");
  }
  decoder.ExpectOperands(2);
  Instruction& instruction = decoder.instruction();
  instruction.run = TransferMatrices<kStore>;
  instruction.mode.count = 8;
  instruction.mode.variant = decoder.Take("trans");
  BindFragments(decoder, kStore ? 1 : 0, 1 << doublings, !kStore);
  decoder.BindAddress(kStore ? 0 : 1);
  if (kStore) return;
  instruction.reads_memory = true;
  std::copy(instruction.fragments.begin(), instruction.fragments.end(), instruction.out.begin());
}

constexpr Opcode kOpcodes[] = {{"mma", DecodeWarpProduct},
                               {"wgmma", DecodeWarpGroupProduct},
                               {"ldmatrix", DecodeTransfer<false>},
                               {"stmatrix", DecodeTransfer<true>}};

}  // namespace

std::span<const Opcode> MatrixOpcodes() { return kOpcodes; }

}  // namespace lockstep::cuda::sim
