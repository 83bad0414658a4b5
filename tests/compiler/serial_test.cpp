#include "compiler/serial.hpp"

#include "support.hpp"

namespace plait::compiler {
namespace {

hal::Artifact sample() {
  hal::Artifact artifact = {.target = {hal::Format::cuda, "sm_90"}, .name = "k", .entry = "e"};
  artifact.signature = {.parameters = {{"y", Access::write, DType::f32, 8, 2}, value<int>("n")},
                        .group_size = {64, 2, 1},
                        .whole_groups = true,
                        .features = {Feature::subgroups}};
  hal::lay_out(artifact.signature);
  artifact.code = to_bytes("code");
  return artifact;
}

TEST(Serial, ArtifactEncodingNeverChanges) {
  std::string hex;
  for (const unsigned char byte : encode(sample())) hex += text("{:02x}", byte);
  EXPECT_EQ(hex,
            "01"
            "05000000736d5f3930"
            "010000006b"
            "0100000065"
            "02"
            "0100000079"
            "020c02"
            "080000002000000004000000"
            "010000006e"
            "000600"
            "040000005000000001000000"
            "60000000"
            "400000000200000001000000"
            "00000000"
            "01"
            "4000000000000000"
            "04000000636f6465");
  EXPECT_EQ(encode(decode<hal::Artifact>(encode(sample()))), encode(sample()));
}

TEST(Serial, TypesSurviveAndTheirDamageIsAnError) {
  const DataType lanes = data_type_of<float[2][3]>();
  const DataType type = DataType::structure(
      "S", 60, {{"a", lanes, 0}, {"b", lanes, 24}, {"handle", DataType::bytes(8), 52}});
  const std::string good = encode(type);
  EXPECT_EQ(decode<DataType>(good), type);
  for (std::size_t at = 0; at < good.size(); ++at) {
    EXPECT_THAT([&] { decode<DataType>(good.substr(0, at)); }, FailsWith(Errc::io, "short"));
    std::string bad = good;
    bad[at] = static_cast<char>(bad[at] ^ 0x81);
    try {
      EXPECT_NE(decode<DataType>(bad), type);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Errc::io);
    }
  }
}

TEST(Serial, DamageIsAnErrorOrAConsistentSignature) {
  const std::string good = encode(sample());
  for (std::size_t at = 0; at < good.size(); ++at) {
    EXPECT_THAT([&] { decode<hal::Artifact>(good.substr(0, at)); }, FailsWith(Errc::io, "short"));
    for (const int bits : {0x01, 0x80, 0xff}) {
      std::string bad = good;
      bad[at] = static_cast<char>(bad[at] ^ bits);
      try {
        const hal::Signature signature = decode<hal::Artifact>(bad).signature;
        for (const hal::Placement& place : signature.placements) {
          EXPECT_LT(place.offset, signature.block_bytes);
        }
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), Errc::io);
      }
    }
  }
}

TEST(Serial, ConstantsKeepTypeAndValue) {
  for (const Constant& constant : {Constant{"a", true},
                                   {"b", -3},
                                   {"c", ~0U},
                                   {"d", 0.1F},
                                   {"e", INT64_MIN},
                                   {"f", UINT64_MAX},
                                   {"g", 0.1}}) {
    EXPECT_THAT(decode<Constant>(encode(constant)),
                testing::FieldsAre(constant.name, constant.value));
  }
  EXPECT_EQ(specialisation_key(" f< int , 2 >", {{"b", 4.F}, {"a", 1U}}), "f<int,2> a=1 b=4");
  EXPECT_EQ(encode(Constant{"a", true}), encode(std::string("a"), std::uint8_t{0}, 1U));
  EXPECT_EQ(encode(Constant{"d", 0.5F}), encode(std::string("d"), std::uint8_t{3}, 0x3F000000U));
  EXPECT_EQ(encode(Constant{"g", 0.5}),
            encode(std::string("g"), std::uint8_t{6}, std::uint64_t{0x3FE} << 52));
}

}  // namespace
}  // namespace plait::compiler
