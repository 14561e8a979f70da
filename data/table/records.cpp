// Cuts a file into lines, and records into cells.
#include <gradus/data/table/records.hpp>

#include <gradus/lib/io/text.hpp>

#include <algorithm>
#include <functional>
#include <utility>

namespace gradus::data::detail {
namespace {

// The quote that closes the one at `text`, or `end`.
const char* closing_quote(const char* text, const char* end) {
  text = std::find(text + 1, end, '"');
  while (text != end && text[1] == '"') text = std::find(text + 2, end, '"');
  return text;
}

bool may_be_padded(std::string_view cell) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  // The bytes are the first and the last of a no-break space.
  return !cell.empty() &&
         (is_blank(cell.front()) || is_blank(cell.back()) || cell.front() == '\xc2' || cell.back() == '\xa0');
}

}  // namespace

LineWindow::LineWindow(const std::string& path) : path_(path), file_(path) {
  extend();
  if (text().find('\0') != std::string_view::npos) {
    fail(path, " is not UTF-8 text: if it is a workbook or UTF-16, save it as CSV UTF-8");
  }
  if (text().starts_with(byte_order_mark)) consume(byte_order_mark.size(), 0);
}

void LineWindow::skip_lines(std::int64_t count) {
  for (; count > 0 && (!text().empty() || extend()); --count) {
    consume(after_line_break(&*std::ranges::find_if(text(), is_line_break)) - text().data(), 1);
  }
}

bool LineWindow::extend() {
  buffer_.erase(0, begin_);
  end_ -= std::exchange(begin_, 0);
  for (const std::size_t old_end = end_; end_ == old_end;) {
    if (std::ssize(buffer_) > max_record_bytes) {
      fail(path_, ", line ", line_, ": a row may have at most ", max_record_bytes >> 20U,
           " MB; is a quote left open?");
    }
    if (file_.append_to(buffer_, std::max<std::int64_t>(std::ssize(buffer_), 1 << 20)) == 0) {
      if (end_ == buffer_.size()) return false;
      if (!is_line_break(buffer_.back())) buffer_ += '\n';
      end_ = buffer_.size();
    } else {
      // A last CR may be half of a CRLF.
      const auto last =
          std::find_if(buffer_.rbegin() + (buffer_.back() == '\r' ? 1 : 0), buffer_.rend(), is_line_break);
      end_ = buffer_.rend() - last;
    }
  }
  return true;
}

RecordScanner::RecordScanner(char separator, bool multiline) : separator_(separator), multiline_(multiline) {
  for (const char c : {'\n', '\r', separator, separator == ' ' ? '\t' : separator}) {
    ends_cell_[static_cast<unsigned char>(c)] = true;
  }
}

bool RecordScanner::scan(std::string_view text) {
  cells.clear();
  if (!unescaped_.empty()) unescaped_.clear();
  lines = 1;
  const char* const end =
      multiline_ ? text.data() + text.size() : &*std::ranges::find_if(text, is_line_break);
  const char* at = after_padding(&text.front());
  while (true) {
    const char* const first = at;
    const char* const close = *at == '"' ? closing_quote(at, end) : nullptr;
    if (close == end && multiline_) return false;
    std::string_view cell;
    if (close != nullptr && close != end && (ends_cell(close[1]) || ends_cell(*after_padding(close + 1)))) {
      cell = unquoted({first + 1, close});
      at = separator_ == ' ' ? close + 1 : after_padding(close + 1);
    } else {
      while (!ends_cell(*at)) ++at;
      cell = {first, at};
    }
    if (may_be_padded(cell)) cell = trimmed(cell);
    if (cells.size() <= max_columns) {
      cells.push_back(cell);
    } else if (!cell.empty()) {
      cells.back() = cell;
    }
    if (is_line_break(*at)) break;
    at = after_padding(at + 1);
    if (separator_ == ' ' && is_line_break(*at)) break;
  }
  bytes = after_line_break(at) - text.data();
  return true;
}

const char* RecordScanner::scan_simple_cell(const char* text, std::string_view& cell) const {
  const char* end = text;
  if (*text == '"') {
    for (++end; *end != '"'; ++end) {
      if (is_line_break(*end)) return nullptr;
    }
    cell = {text + 1, end++};
  } else {
    while (!ends_cell(*end)) ++end;
    cell = {text, end};
  }
  return may_be_padded(cell) || (separator_ == ' ' && end == text) ? nullptr : end;
}

bool RecordScanner::is_blank() const { return std::ranges::all_of(cells, &std::string_view::empty); }

bool RecordScanner::fits(std::size_t width) const {
  return cells.size() >= width &&
         std::all_of(cells.begin() + width, cells.end(), std::mem_fn(&std::string_view::empty));
}

const char* RecordScanner::after_padding(const char* text) const {
  while (*text == ' ' || (*text == '\t' && separator_ != '\t')) ++text;
  return text;
}

std::string_view RecordScanner::unquoted(std::string_view inside) {
  if (std::ranges::none_of(inside, [](char c) { return c == '"' || is_line_break(c); })) return inside;
  std::string& text = unescaped_.emplace_back();
  for (const char* at = inside.data(); at < inside.data() + inside.size();) {
    const bool breaks = is_line_break(*at);
    text += breaks ? '\n' : *at;
    lines += breaks ? 1 : 0;
    at = breaks ? after_line_break(at) : at + (*at == '"' ? 2 : 1);
  }
  return text;
}

}  // namespace gradus::data::detail
