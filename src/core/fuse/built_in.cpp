#include "core/fuse/built_in.hpp"

#include "compiler/fusion.hpp"
#include "core/fuse/slang_kernel.hpp"

namespace plait::detail {

void ElementKernel::finish(Piece& piece, const std::map<std::string, std::uint32_t>& constants,
                           std::span<const std::uint32_t> offsets) const {
  const std::lock_guard lock(mutex_);
  if (!module_) {
    module_ =
        compiler::open_module(file_, {.defines = {{macro_, "1"}}, .bounds = Bounds::unchecked});
  }
  std::shared_ptr<const compiler::KeyedBody>& body = bodies_[constants];
  if (!body) {
    compiler::Request request = {entry_, {}, {}, target_};
    for (const auto& [name, value] : constants) request.constants.push_back({name, value});
    std::set<shader::Word> own;
    for (const Piece::Buffer& buffer : piece.buffers) own.insert(buffer.parameter);
    body = compiler::make_body(module_->source_of(request).value(), own);
  }
  piece.code = body;
  take_arguments(offsets, piece);
}

}  // namespace plait::detail
