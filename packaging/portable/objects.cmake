# scripts/package links this build's own objects once more, with static libraries. It reads their names from this list.
add_library(self_contained OBJECT ${CMAKE_CURRENT_LIST_DIR}/self_contained.cpp)
file(GENERATE OUTPUT generated/portable-objects CONTENT
     "$<JOIN:$<TARGET_OBJECTS:self_contained>;$<TARGET_OBJECTS:headroom>;$<TARGET_FILE:headroom_library>,\n>\n")
