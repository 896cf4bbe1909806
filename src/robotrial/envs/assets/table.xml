<!-- A lit table top at z = 0. Units in all files: m, kg, s, rad. -->
<mujoco>
  <compiler angle="radian" autolimits="true"/>

  <visual>
    <headlight ambient="0.45 0.45 0.45" diffuse="0.35 0.35 0.35" specular="0 0 0"/>
    <quality shadowsize="2048" numslices="20" numstacks="10"/>
  </visual>

  <default>
    <default class="trim">
      <geom contype="0" conaffinity="0" mass="0"/>
    </default>
  </default>

  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.96 0.97 0.98" rgb2="0.85 0.88 0.91"
             width="8" height="48"/>
    <material name="table" rgba="0.72 0.74 0.77 1" specular="0"/>
    <material name="steel" rgba="0.25 0.27 0.30 1"/>
  </asset>

  <worldbody>
    <light pos="0 -0.9 2" dir="0.25 0.45 -1" diffuse="0.45 0.45 0.45" specular="0.1 0.1 0.1"/>
    <geom name="table" type="plane" pos="0.45 0 0" size="0.85 0.55 0.1" material="table"
          solref="0.005 1"/>
  </worldbody>
</mujoco>
