// Parses selections, lengths and codecs as people type them. The parsers throw `ArgumentError`.
#pragma once

#include <deque>

#include "blazarr/image.h"

namespace blazarr::cli {

// "0:10, 5, ::2", "..., [1, 4]" or "time=3, lat=0:10". The result points into `lists`, which keeps
// its lists of indices.
Selection parse_selection(std::string_view text, std::deque<Shape>& lists);

// "1,512,512", "time=-1,lat=32" or "64" for every axis. `nothing` is the word for no lengths.
std::optional<Edges> parse_edges(std::string_view text, std::string_view nothing);

// "2,0.5,0.5" or "z=2,x=0.5", and the same with words.
PerAxis<double> parse_numbers(std::string_view text);
PerAxis<std::string> parse_words(std::string_view text);

// "zstd:9", "blosc:lz4:5,crc32c", "gzip:level=6", "none", or JSON.
std::optional<std::vector<Json>> parse_codecs(std::string_view text);

// Quotes `text` as one word for a shell.
std::string shell_word(std::string_view text);

}  // namespace blazarr::cli
