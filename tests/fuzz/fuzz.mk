# Runs libFuzzer on each reader: `make fuzz READERS="npy idx" SECONDS=60`. An input that fails is left in
# $(BUILD)/fuzz. Only the code that handles a file's contents is instrumented; the kernels come from the ordinary
# build of the library.

BUILD ?= build
CLANG ?= clang++-19
READERS ?= table npy idx safetensors checkpoint model spec
SECONDS ?= 600

out := $(BUILD)/fuzz
sources := $(wildcard data/*.cpp data/table/*.cpp train/tabular/*.cpp lib/io/*.cpp) \
  $(addprefix lib/,core/array.cpp core/shape.cpp file.cpp runtime/pool.cpp) \
  $(addprefix optim/,averaged_weights.cpp catalogue.cpp optimizer.cpp options.cpp schedules/schedule.cpp state.cpp) \
  $(addprefix train/,checkpoint.cpp history.cpp sections.cpp) \
  nn/serialize.cpp tests/fuzz/libfuzzer.cpp tests/fuzz/readers.cpp
objects := $(sources:%.cpp=$(out)/%.o)
flags := -std=c++20 -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined,float-cast-overflow -fno-sanitize-recover=all

.PHONY: all
all: $(READERS:%=fuzz-%)

fuzz-%: $(out)/fuzzer
	@mkdir -p $(out)/corpus/$*
	READER=$* CORPUS=$(out)/corpus/$* $< $(out)/corpus/$* -max_total_time=$(SECONDS) -timeout=25 -malloc_limit_mb=256 \
	  -max_len=16384 -print_final_stats=1 -artifact_prefix=$(out)/$*- 2>$(out)/$*.log || { tail -n 60 $(out)/$*.log; exit 1; }
	@grep number_of_executed_units $(out)/$*.log | sed 's/^/$*: /'

$(out)/fuzzer: $(objects) $(BUILD)/libgradus.a
	@$(CLANG) $(flags) $^ -lhwy -lopenblas -lz -l:libgomp.so.1 -o $@

$(out)/%.o: %.cpp
	@mkdir -p $(@D)
	@echo $<
	@$(CLANG) $(flags) -D_GLIBCXX_ASSERTIONS -DGRADUS_SOURCE_DIR='"$(CURDIR)"' -I$(BUILD)/include -MMD -c $< -o $@

-include $(objects:.o=.d)
