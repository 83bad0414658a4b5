#include "ops/products/cublas_api.hpp"

#include <utility>
#include <vector>

#include "base/error.hpp"
#include "compiler/cuda/nvrtc.hpp"
#include "os/library.hpp"

namespace plait::ops::cublas {
namespace {

constexpr int kTransposeA = 3, kTransposeB = 4;                        // Of an operation.
constexpr int kBatchCount = 5, kBatchStride = 6;                       // Of a layout.
constexpr int kMostWorkspace = 1, kReductions = 3, kArithmetics = 12;  // Of a preference.
constexpr std::array kAlignments = {5, 6, 7, 8};
constexpr std::uint32_t kReduceInAccumulator = 2;
constexpr std::uint64_t kTf32Inputs = 0x4ULL << 16;
constexpr int kAllocationFailed = 3;

struct Api {
  using Destroy = int(void*);
  using Set = int(void* object, int attribute, const void* value, std::size_t bytes);

  int (*create)(void** handle) = nullptr;
  int (*create_operation)(void** operation, int compute, int scale) = nullptr;
  int (*create_layout)(void** layout, int type, std::uint64_t rows, std::uint64_t columns,
                       std::int64_t leading) = nullptr;
  int (*create_preference)(void** preference) = nullptr;
  Destroy *destroy = nullptr, *destroy_operation = nullptr, *destroy_layout = nullptr,
          *destroy_preference = nullptr;
  Set *set_operation = nullptr, *set_layout = nullptr, *set_preference = nullptr;
  int (*choose)(void* handle, void* operation, void* a, void* b, void* c, void* d, void* preference,
                int wanted, Plan::Choice* choices, int* found) = nullptr;
  int (*multiply)(void* handle, void* operation, const void* alpha, const void* a, void* layout_a,
                  const void* b, void* layout_b, const void* beta, const void* c, void* layout_c,
                  void* d, void* layout_d, const void* algorithm, void* workspace,
                  std::size_t workspace_bytes, void* stream) = nullptr;
  const char* (*describe)(int status) = nullptr;
  std::string missing;
};

Api load() {
  std::vector<std::string> names;
  for (const char* name : {"libcublasLt.so.13", "libcublasLt.so.12"}) {
    names.emplace_back(name);
    for (const std::string& toolkit : compiler::cuda_toolkits()) {
      names.push_back(text("{}/lib64/{}", toolkit, name));
    }
  }
  Api api;
  try {
    const SharedLibrary library("cuBLASLt", names);
    library.bind(api.create, "cublasLtCreate");
    library.bind(api.create_operation, "cublasLtMatmulDescCreate");
    library.bind(api.create_layout, "cublasLtMatrixLayoutCreate");
    library.bind(api.create_preference, "cublasLtMatmulPreferenceCreate");
    library.bind(api.destroy, "cublasLtDestroy");
    library.bind(api.destroy_operation, "cublasLtMatmulDescDestroy");
    library.bind(api.destroy_layout, "cublasLtMatrixLayoutDestroy");
    library.bind(api.destroy_preference, "cublasLtMatmulPreferenceDestroy");
    library.bind(api.set_operation, "cublasLtMatmulDescSetAttribute");
    library.bind(api.set_layout, "cublasLtMatrixLayoutSetAttribute");
    library.bind(api.set_preference, "cublasLtMatmulPreferenceSetAttribute");
    library.bind(api.choose, "cublasLtMatmulAlgoGetHeuristic");
    library.bind(api.multiply, "cublasLtMatmul");
    library.bind(api.describe, "cublasLtGetStatusString");
  } catch (const Error& error) {
    api.missing = error.what();
  }
  return api;
}

const Api& api() {
  static const Api& loaded = *new Api(load());
  return loaded;
}

void check(int status, const char* doing) {
  if (status == 0) return;
  fail(status == kAllocationFailed ? Errc::out_of_memory : Errc::execution_failed,
       "cuBLASLt failed while {}: {}", doing, api().describe(status));
}

template <class T>
void set(Api::Set* setter, void* object, int attribute, T value) {
  check(setter(object, attribute, &value, sizeof value), "describing a product");
}

int data_type(DType dtype) {
  switch (dtype) {
    case DType::f64:
      return 1;
    case DType::f16:
      return 2;
    case DType::i8:
      return 3;
    case DType::i32:
      return 10;
    case DType::bf16:
      return 14;
    default:
      return 0;
  }
}

int compute_type(DType accumulator) {
  return accumulator == DType::f64 ? 70 : accumulator == DType::i32 ? 72 : 68;
}

const void* one_of(DType dtype) {
  static constexpr float kSingle = 1;
  static constexpr double kDouble = 1;
  static constexpr std::int32_t kInteger = 1;
  if (dtype == DType::f64) return &kDouble;
  if (dtype == DType::i32) return &kInteger;
  return &kSingle;
}

CUdevice device_of(int ordinal) {
  CUdevice device = 0;
  cuda::check(cuda::driver().cuDeviceGet(&device, ordinal), "finding the device");
  return device;
}

}  // namespace

const std::string& missing() { return api().missing; }

Handle::Handle(int ordinal) : context_(device_of(ordinal)) {
  const cuda::Context::Scope scope(context_);
  check(api().create(&handle_), "starting");
}

Handle::~Handle() {
  const cuda::Context::Scope scope(context_);
  api().destroy(handle_);
}

Plan::Object Plan::describe(const Gemm& gemm) {
  void* operation = nullptr;
  check(api().create_operation(&operation, compute_type(gemm.accumulator),
                               data_type(gemm.accumulator)),
        "describing a product");
  Object owner(operation, api().destroy_operation);
  set(api().set_operation, operation, kTransposeA, gemm.a.transposed);
  set(api().set_operation, operation, kTransposeB, gemm.b.transposed);
  return owner;
}

Plan::Object Plan::describe(const Gemm::Matrix& matrix, std::int64_t rows, std::int64_t columns,
                            std::int32_t batches) {
  if (matrix.transposed != 0) std::swap(rows, columns);
  void* layout = nullptr;
  check(api().create_layout(&layout, data_type(matrix.dtype), static_cast<std::uint64_t>(rows),
                            static_cast<std::uint64_t>(columns), matrix.leading),
        "describing a matrix");
  Object owner(layout, api().destroy_layout);
  set(api().set_layout, layout, kBatchCount, batches);
  set(api().set_layout, layout, kBatchStride, matrix.batch_stride);
  return owner;
}

Plan::Plan(std::shared_ptr<const Handle> handle, const Gemm& gemm, std::uint32_t alignment,
           std::size_t most_workspace)
    : handle_(std::move(handle)),
      accumulator_(gemm.accumulator),
      operation_(describe(gemm)),
      a_(describe(gemm.a, gemm.m, gemm.k, gemm.batches)),
      b_(describe(gemm.b, gemm.k, gemm.n, gemm.batches)),
      d_(describe(gemm.d, gemm.m, gemm.n, gemm.batches)) {
  void* preference = nullptr;
  check(api().create_preference(&preference), "describing a product");
  const Object owner(preference, api().destroy_preference);
  set<std::uint64_t>(api().set_preference, preference, kMostWorkspace, most_workspace);
  set(api().set_preference, preference, kReductions, kReduceInAccumulator);
  set(api().set_preference, preference, kArithmetics, ~kTf32Inputs);
  for (const int matrix : kAlignments) set(api().set_preference, preference, matrix, alignment);

  const cuda::Context::Scope scope(handle_->context());
  int count = 0;
  const int status = api().choose(handle_->get(), operation_.get(), a_.get(), b_.get(), d_.get(),
                                  d_.get(), preference, 1, &choice_, &count);
  found_ = status == 0 && count == 1;
}

void Plan::run(const void* a, const void* b, void* d, void* workspace, void* stream) const {
  constexpr std::uint64_t kZero = 0;  // Of any type.
  check(api().multiply(handle_->get(), operation_.get(), one_of(accumulator_), a, a_.get(), b,
                       b_.get(), &kZero, d, d_.get(), d, d_.get(), &choice_.algorithm, workspace,
                       choice_.workspace_bytes, stream),
        "multiplying");
}

}  // namespace plait::ops::cublas
