// A page has one adapter, whose device webgpu.js has opened with all that it offers.
#include "backends/webgpu/driver/browser/adapter.hpp"

#include <cstdlib>

#include "backends/webgpu/driver/adapter.hpp"
#include "backends/webgpu/driver/browser.hpp"
#include "backends/webgpu/driver/browser/imports.hpp"
#include "base/error.hpp"

namespace plait::webgpu {
namespace browser {
namespace {

WGPUStatus read_limits(WGPUAdapter /*adapter*/, WGPULimits* limits) {
#define PLAIT_READ(name) limits->name = static_cast<decltype(limits->name)>(plait_gpu_limit(#name))
  PLAIT_READ(maxTextureDimension2D);
  PLAIT_READ(maxTextureDimension3D);
  PLAIT_READ(maxTextureArrayLayers);
  PLAIT_READ(maxSampledTexturesPerShaderStage);
  PLAIT_READ(maxSamplersPerShaderStage);
  PLAIT_READ(maxStorageBuffersPerShaderStage);
  PLAIT_READ(maxStorageTexturesPerShaderStage);
  PLAIT_READ(maxStorageBufferBindingSize);
  PLAIT_READ(maxVertexBuffers);
  PLAIT_READ(maxBufferSize);
  PLAIT_READ(maxVertexAttributes);
  PLAIT_READ(maxVertexBufferArrayStride);
  PLAIT_READ(maxInterStageShaderVariables);
  PLAIT_READ(maxColorAttachments);
  PLAIT_READ(maxComputeWorkgroupStorageSize);
  PLAIT_READ(maxComputeInvocationsPerWorkgroup);
  PLAIT_READ(maxComputeWorkgroupSizeX);
  PLAIT_READ(maxComputeWorkgroupSizeY);
  PLAIT_READ(maxComputeWorkgroupSizeZ);
  PLAIT_READ(maxComputeWorkgroupsPerDimension);
  PLAIT_READ(minStorageBufferOffsetAlignment);
  PLAIT_READ(minUniformBufferOffsetAlignment);
#undef PLAIT_READ
  return WGPUStatus_Success;
}

WGPUBool has_feature(WGPUAdapter /*adapter*/, WGPUFeatureName feature) {
  const auto has = [&](int wanted, const char* name) {
    return feature == wanted && plait_gpu_has_feature(name);
  };
  // What a format allows is known here too; see allows().
  return feature == int{WGPUNativeFeature_TextureAdapterSpecificFormatFeatures} ||
         has(WGPUFeatureName_Depth32FloatStencil8, "depth32float-stencil8") ||
         has(WGPUFeatureName_Float32Blendable, "float32-blendable") ||
         has(WGPUFeatureName_Float32Filterable, "float32-filterable") ||
         has(WGPUFeatureName_IndirectFirstInstance, "indirect-first-instance") ||
         has(WGPUFeatureName_ShaderF16, "shader-f16") ||
         has(WGPUNativeFeature_Subgroup, "subgroups");
}

std::string info_text(const char* name) { return take_text(plait_gpu_info(name)); }

std::uint32_t info_number(const char* name) {
  return static_cast<std::uint32_t>(std::strtoul(info_text(name).c_str(), nullptr, 10));
}

// Browsers tell the vendor, but mostly hide the adapter's name.
WGPUStatus read_info(WGPUAdapter /*adapter*/, WGPUAdapterInfo* info) {
  info->device = {plait_gpu_info("description"), WGPU_STRLEN};
  info->adapterType =
      info_text("isFallbackAdapter") == "true" ? WGPUAdapterType_CPU : WGPUAdapterType_Unknown;
  const std::string vendor = info_text("vendor");
  info->vendorID = vendor == "nvidia"  ? 0x10de
                   : vendor == "amd"   ? 0x1002
                   : vendor == "intel" ? 0x8086
                   : vendor == "apple" ? 0x106b
                                       : 0;
  info->subgroupMinSize = info_number("subgroupMinSize");
  info->subgroupMaxSize = info_number("subgroupMaxSize");
  return WGPUStatus_Success;
}

WGPUFuture open_device(WGPUAdapter /*adapter*/, const WGPUDeviceDescriptor* descriptor,
                       WGPURequestDeviceCallbackInfo opened) {
  // The back end has one such function for all its devices.
  static WGPUDeviceLostCallback on_loss = nullptr;
  on_loss = descriptor->deviceLostCallbackInfo.callback;
  const auto lost = [](void* user, char* reason) {
    on_loss(nullptr, WGPUDeviceLostReason_Unknown, to_wgpu(take_text(reason)), user, nullptr);
  };
  opened.callback(WGPURequestDeviceStatus_Success,
                  plait_gpu_open(lost, descriptor->deviceLostCallbackInfo.userdata1), {},
                  opened.userdata1, opened.userdata2);
  return {};
}

bool is_among(WGPUTextureFormat format, std::initializer_list<WGPUTextureFormat> formats) {
  return std::ranges::count(formats, format) != 0;
}

}  // namespace

void bind_adapter(Api& api) {
  api.AdapterGetLimits = read_limits;
  api.AdapterHasFeature = has_feature;
  api.AdapterGetInfo = read_info;
  api.AdapterInfoFreeMembers = [](WGPUAdapterInfo info) {
    std::free(const_cast<char*>(info.device.data));
  };
  api.AdapterRequestDevice = open_device;
}

// The table "Texture format capabilities" of the standard, for the formats that Plait has.
bool allows(WGPUTextureFormat format, WGPUTextureUsage usage, std::uint32_t samples) {
  const bool first_tier = plait_gpu_has_feature("texture-formats-tier1");
  // Even the first tier cannot filter these two.
  if (is_among(format, {WGPUTextureFormat_RG16Unorm, WGPUTextureFormat_RGBA16Unorm})) return false;
  if (format == WGPUTextureFormat_Depth32FloatStencil8 &&
      !plait_gpu_has_feature("depth32float-stencil8")) {
    return false;
  }
  const bool has_wide_channels = is_among(
      format,
      {WGPUTextureFormat_R32Float, WGPUTextureFormat_R32Uint, WGPUTextureFormat_R32Sint,
       WGPUTextureFormat_RG32Float, WGPUTextureFormat_RG32Uint, WGPUTextureFormat_RG32Sint,
       WGPUTextureFormat_RGBA32Float, WGPUTextureFormat_RGBA32Uint, WGPUTextureFormat_RGBA32Sint});
  if (samples != 1 && (samples != 4 || has_wide_channels)) return false;
  if ((usage & WGPUTextureUsage_StorageBinding) != 0) {
    return first_tier || has_wide_channels ||
           is_among(format, {WGPUTextureFormat_RGBA8Unorm, WGPUTextureFormat_RGBA8Snorm,
                             WGPUTextureFormat_RGBA8Uint, WGPUTextureFormat_RGBA16Uint,
                             WGPUTextureFormat_RGBA16Float});
  }
  if ((usage & WGPUTextureUsage_RenderAttachment) == 0) return true;
  if (format == WGPUTextureFormat_RG11B10Ufloat) {
    return plait_gpu_has_feature("rg11b10ufloat-renderable");
  }
  return first_tier || format != WGPUTextureFormat_RGBA8Snorm;
}

bool allows_read_write(WGPUTextureFormat format) {
  return is_among(format, {WGPUTextureFormat_R32Float, WGPUTextureFormat_R32Uint,
                           WGPUTextureFormat_R32Sint}) ||
         (plait_gpu_has_feature("texture-formats-tier2") &&
          is_among(format, {WGPUTextureFormat_R8Unorm, WGPUTextureFormat_R8Uint,
                            WGPUTextureFormat_RGBA8Unorm, WGPUTextureFormat_RGBA8Uint,
                            WGPUTextureFormat_R16Uint, WGPUTextureFormat_R16Float,
                            WGPUTextureFormat_RGBA16Uint, WGPUTextureFormat_RGBA16Float,
                            WGPUTextureFormat_RGBA32Uint, WGPUTextureFormat_RGBA32Sint,
                            WGPUTextureFormat_RGBA32Float}));
}

}  // namespace browser

std::vector<Adapter> find_adapters() {
  while (const void* request = plait_gpu_request()) {
    if (NoWaitScope::place() != nullptr) {
      fail(Errc::backend_unavailable, "the browser is replacing its lost device; try again later");
    }
    page::suspend(request);
  }
  if (plait_gpu_generation() == 0) {
    fail(Errc::backend_unavailable, "{}", browser::take_text(plait_gpu_absence()));
  }
  std::vector<Adapter> found;
  found.emplace_back(nullptr, nullptr);
  return found;
}

// After a loss the browser may give another GPU. Lost devices still refer to the earlier adapter.
const std::vector<Adapter>& adapters() {
  static const std::vector<Adapter>* found = nullptr;
  static std::uint32_t generation = 0;
  if (found == nullptr || generation != plait_gpu_generation()) {
    found = new std::vector<Adapter>(find_adapters());
    generation = plait_gpu_generation();
  }
  return *found;
}

}  // namespace plait::webgpu
