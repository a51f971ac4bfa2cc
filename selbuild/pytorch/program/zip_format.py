from selbuild.pytorch.program import read_lite_zip as read_lite_zip
