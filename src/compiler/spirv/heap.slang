// Textures and samplers are indices into the descriptor heap, whether they come as parameters or as
// handles. Slang declares a binding once for each type that is taken from it.

[[vk::binding(0)]] __DynamicResource<__DynamicResourceKind.Sampler> plait_samplers[];
[[vk::binding(1)]] __DynamicResource plait_textures[];
[[vk::binding(2)]] __DynamicResource plait_storage_textures[];

[ForceInline]
public T plait_from_heap<T : IOpaqueDescriptor>(uint index) {
  if (T.kind == DescriptorKind.Sampler) return plait_samplers[index].asOpaqueDescriptor<T>();
  if (T.descriptorAccess == DescriptorAccess.Read) {
    return plait_textures[index].asOpaqueDescriptor<T>();
  }
  return plait_storage_textures[index].asOpaqueDescriptor<T>();
}

[ForceInline]
export T getDescriptorFromHandle<T : IOpaqueDescriptor>(DescriptorHandle<T> handle) {
  let index = NonUniformResourceIndex(uint2(handle).x);
  if (T.kind == DescriptorKind.Sampler) return plait_samplers[index].asOpaqueDescriptor<T>();
  return plait_textures[index].asOpaqueDescriptor<T>();
}
